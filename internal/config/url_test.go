package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/cdc/cdc/internal/secret"
)

func TestURL(t *testing.T) {
	t.Setenv("WHOLE", "mysql://u:p%40@h:3306/d?tls=true\n")
	t.Setenv("LOGIN", "u:p/w")
	t.Setenv("PLACE", "[::1]:5432/d")
	t.Setenv("VALUE", "a&b c")
	for typed, want := range map[string]string{
		"${WHOLE}":                              "mysql://u:p%40@h:3306/d?tls=true",
		"postgres://${LOGIN}@${PLACE}?a=b@c":    "postgres://u:p%2Fw@[::1]:5432/d?a=b@c",
		"postgres://u@h/d?password=${VALUE}":    "postgres://u@h/d?password=a%26b%20c",
		"Postgres://u@azure:p@ss@h/d":           "postgres://u%40azure:p%40ss@h/d",
		"postgres://u@h1:5432,h2,[::1]:5433/d":  "postgres://u@h1:5432,h2,[::1]:5433/d",
		"postgres://u@/d?host=/run/postgresql/": "postgres://u@/d?host=/run/postgresql/",
	} {
		wantSame(t, load(t, withURL(typed)).Sources[0].URL.Reveal(), want)
	}
}

// FuzzPasswordInURL reads the password back as the drivers do.
func FuzzPasswordInURL(f *testing.F) {
	for _, seed := range []string{"p@ss/w#r?d% :+&=", "%40", "%3A", "é\\\"'[]", "${X}", "a://b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, password string) {
		if password == "" || strings.Contains(password, "\x00") {
			return // no password, or none that the environment can hold
		}
		t.Setenv("PASSWORD", password)
		c, err := parse("cdc.yaml", withURL("postgres://cdc:${PASSWORD}@127.0.0.1:5432/shop?sslmode=disable"), false)
		if err != nil {
			t.Fatal(err)
		}
		u, err := url.Parse(c.Sources[0].URL.Reveal())
		if err != nil {
			t.Fatal(err)
		}
		pg, err := pgconn.ParseConfig(c.Sources[0].URL.Reveal())
		if err != nil {
			t.Fatal(err)
		}
		got, _ := u.User.Password()
		wantSame(t, []string{got, pg.Password, pg.User, pg.Host, pg.Database}, []string{password, password, "cdc", "127.0.0.1", "shop"})
	})
}

func TestSecretsAreNotPrinted(t *testing.T) {
	s := Source{Name: "shop", Access: Access{URL: URL{Text: secret.New("mysql://u:hunter2@h/d")}, Password: secret.New("hunter2")}}
	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		fmt.Fprintf(&out, verb, s)
		fmt.Fprintf(&out, verb, struct{ unexported Source }{s})
	}
	if err := json.NewEncoder(&out).Encode(s); err != nil {
		t.Fatal(err)
	}
	core := zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), zapcore.AddSync(&out), zap.InfoLevel)
	zap.New(core).Info("source", zap.Any("source", s), zap.Any("url", s.URL), zap.Reflect("password", s.Password))
	if got := out.String(); strings.Contains(got, "hunter2") || !strings.Contains(got, `"url":"[hidden]"`) {
		t.Errorf("printed %s", got)
	}
}
