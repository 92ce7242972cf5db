package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	sqldriver "github.com/go-sql-driver/mysql"

	"github.com/cdc/cdc/source"
)

// Connect opens a connection for database/sql, on which an UPDATE counts the rows that it has found.
func Connect(ctx context.Context, opts Options) (driver.Conn, error) {
	t, err := parseURL(opts.URL, opts.Password)
	if err != nil {
		return nil, err
	}
	config := sqldriver.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd, config.DBName = "tcp", t.address, t.user, t.password, t.database
	config.TLS, config.AllowFallbackToPlaintext, config.DialFunc, config.Timeout = t.tls, t.tlsOptional, source.Dial, 10*time.Second
	config.ClientFoundRows, config.InterpolateParams, config.Logger = true, true, &sqldriver.NopLogger{}
	// The timeout keeps a frozen instance from holding its locks.
	config.Params = map[string]string{"autocommit": "1", "wait_timeout": "15", "sql_mode": "'STRICT_ALL_TABLES'"}
	connector, err := sqldriver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	conn, err := connector.Connect(ctx)
	if said, ok := errors.AsType[*sqldriver.MySQLError](err); ok {
		err = &mysql.MyError{Code: said.Number, Message: said.Message}
	}
	if err != nil {
		return nil, (&Database{target: t}).explainConnect(err)
	}
	return conn, nil
}
