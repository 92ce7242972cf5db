package mysql

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// session is what each connection sets, whatever the server's defaults are.
// Nothing waits long for a table lock, as the application queues behind a waiter.
const session = `SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', autocommit = 1, max_execution_time = 0,
	sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_auto_is_null = 0, lock_wait_timeout = 1, wait_timeout = 86400`

// The server's error codes that go-mysql has no names for.
const (
	accountLocked           = 3118
	secureTransportRequired = 3159
	lockedNoWait            = 3572
	checkViolated           = 3819
)

// A conn is a go-mysql connection that a context can interrupt, for good.
type conn struct {
	*client.Conn
	socket *socket
	mu     sync.Mutex // for queries
}

// A socket lies below TLS, which by itself reads little more than one record at a time.
type socket struct {
	net.Conn
	reader io.Reader
}

func (s *socket) Read(p []byte) (int, error) { return s.reader.Read(p) }

func (s *socket) buffer(size int) { s.reader = bufio.NewReaderSize(s.reader, size) }

// dial connects. The server may then stay silent for timeout, or with 0, for as long as it is there.
func (db *Database) dial(ctx context.Context, timeout time.Duration) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	c, err := db.target.connect(ctx, timeout)
	if err != nil && db.target.tlsOptional && lacksTLS(err) {
		db.target.tls = nil
		c, err = db.target.connect(ctx, timeout)
	}
	if err != nil {
		return nil, db.explainConnect(err)
	}
	if err := db.setUp(ctx, c); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// lacksTLS goes by the text, as go-mysql has no type for this error.
func lacksTLS(err error) bool { return strings.Contains(err.Error(), "does not support TLS") }

func (t target) connect(ctx context.Context, timeout time.Duration) (*conn, error) {
	tcp, err := source.Dial(ctx, "tcp", t.address)
	if err != nil {
		return nil, err
	}
	c := &conn{socket: &socket{tcp, tcp}}
	defer c.closeWhenDone(ctx)()
	c.Conn, err = client.ConnectWithDialer(ctx, "tcp", t.address, t.user, t.password, "",
		func(context.Context, string, string) (net.Conn, error) { return c.socket, nil },
		func(c *client.Conn) error {
			c.ReadTimeout, c.WriteTimeout = timeout, timeout
			c.SetTLSConfig(t.tls)
			c.SetAttributes(map[string]string{"program_name": "cdc"})
			return nil
		})
	if err != nil {
		c.close()
	}
	return c, err
}

func (db *Database) setUp(ctx context.Context, c *conn) error {
	if version := c.GetServerVersion(); strings.Contains(version, "MariaDB") {
		return problem.New("this is MariaDB (%s), whose binlog differs from MySQL's and can hold rows that were rolled back", version).
			WithFix("use MySQL 8.0 or later; cdc does not support MariaDB")
	}
	if _, err := c.query(ctx, session); err != nil {
		return db.explainConnect(err)
	}
	if db.server.uuid == "" {
		return nil
	}
	// All of an attempt's connections must lead to the server that Inspect saw.
	result, err := c.query(ctx, "SELECT @@server_uuid")
	if err == nil && text(result, 0, 0) != db.server.uuid {
		err = fmt.Errorf("%s now leads to another server", db.target.address)
	}
	return err
}

func (db *Database) explainConnect(err error) error {
	said := serverError(err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case said.Code == mysql.ER_ACCESS_DENIED_ERROR:
		return problem.New("MySQL refused the user or the password: %s", said.Message).
			WithFix("correct them in the source's url, password or password_file; the account must also allow this host")
	case said.Code == mysql.ER_HOST_NOT_PRIVILEGED, said.Code == mysql.ER_MUST_CHANGE_PASSWORD, said.Code == mysql.ER_MUST_CHANGE_PASSWORD_LOGIN:
		return problem.New("MySQL refused the account: %s", said.Message).
			WithFix("have an account for this host whose password has not expired: CREATE USER %s IDENTIFIED BY '…';", db.account())
	case said.Code == accountLocked:
		return problem.New("MySQL refused the account: %s", said.Message).WithFix("ALTER USER %s ACCOUNT UNLOCK;", db.account())
	case said.Code == secureTransportRequired:
		return problem.New("MySQL at %s takes only connections with TLS", db.target.address).WithFix("set the url's ssl-mode to REQUIRED or stricter")
	case lacksTLS(err):
		return problem.New("MySQL at %s has no TLS, which the url asks for", db.target.address).
			WithFix("give the server a certificate, or set the url's ssl-mode to DISABLED")
	case untrusted:
		return problem.New("the certificate of %s is not trusted: %v", db.target.address, err).
			WithFix("set the url's ssl-ca to the certificate that signed it, and use the host name that it was made for")
	}
	return problem.Passing("MySQL cannot be reached at %s: %v", db.target.address, err).
		WithFix("start it, or correct the host and the port in the source's url")
}

// account returns the account as GRANT names it.
func (db *Database) account() string {
	user, host := db.target.user, "%"
	if at := strings.LastIndexByte(db.server.account, '@'); at >= 0 {
		user, host = db.server.account[:at], db.server.account[at+1:]
	}
	return "'" + mysql.Escape(user) + "'@'" + mysql.Escape(host) + "'"
}

// serverError returns what the server said, or an empty error if err is not from it.
func serverError(err error) *mysql.MyError {
	if said, ok := errors.AsType[*mysql.MyError](err); ok {
		return said
	}
	return &mysql.MyError{}
}

// closeWhenDone cuts the connection if ctx ends before stop is called.
func (c *conn) closeWhenDone(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, c.close)
}

// close may be called from any goroutine.
func (c *conn) close() { _ = c.socket.Close() }

func (c *conn) query(ctx context.Context, sql string, args ...any) (*mysql.Result, error) {
	defer c.closeWhenDone(ctx)()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Execute(sql, args...)
}

// exec runs statements until one fails.
func (c *conn) exec(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if _, err := c.query(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

// text returns a value of a result, or "" if there is none.
func text(result *mysql.Result, row, column int) string {
	value, _ := result.GetString(row, column)
	return strings.Clone(value)
}
