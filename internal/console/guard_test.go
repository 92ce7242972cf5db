package console

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cdc/cdc/internal/secret"
)

func TestGuard(t *testing.T) {
	loopback, everywhere := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, &net.TCPAddr{IP: net.IPv6unspecified}
	open, locked := Options{}, Options{Token: secret.New("s3cret"), Hosts: []string{"cdc.example.com"}}
	const token = "Authorization: Bearer s3cret"
	for _, tt := range []struct {
		name    string
		opts    Options
		address net.Addr
		host    string
		headers []string
		want    int
	}{
		{"loopback", open, loopback, "localhost:8420", nil, 200},
		{"its own page", open, loopback, "[::1]:8420", []string{"Sec-Fetch-Site: same-origin"}, 200},
		{"a name that was rebound", open, loopback, "other.example.com:8420", nil, 421},
		{"a foreign address", open, loopback, "192.0.2.1:8420", nil, 421},
		{"another site", open, loopback, "localhost:8420", []string{"Sec-Fetch-Site: cross-site"}, 403},
		{"another port", open, loopback, "localhost:8420", []string{"Origin: http://localhost:3000"}, 403},
		{"a proxy", open, loopback, "localhost:8420", []string{"X-Forwarded-For: 192.0.2.1"}, 403},
		{"every interface", open, everywhere, "localhost:8420", []string{"Authorization: Bearer "}, 403},
		{"hosts without a token", Options{Hosts: locked.Hosts}, loopback, "cdc.example.com", nil, 403},
		{"no token", locked, loopback, "localhost:8420", nil, 401},
		{"a wrong token", locked, everywhere, "cdc.example.com", []string{token + "x"}, 401},
		{"the token", locked, everywhere, "CDC.example.com", []string{token}, 200},
		{"the token, by address", locked, everywhere, "192.0.2.1:8420", []string{token}, 200},
		{"the token, by another name", locked, everywhere, "other.example.com", []string{token}, 421},
		{"the token, from another site", locked, everywhere, "cdc.example.com", []string{token, "Sec-Fetch-Site: same-site"}, 403},
		{"a lost file", Options{TokenFile: t.TempDir() + "/gone"}, loopback, "localhost", []string{"Authorization: Bearer "}, 503},
	} {
		request, response := httptest.NewRequest(http.MethodGet, "/api/status", nil), httptest.NewRecorder()
		request.Host = tt.host
		for _, header := range tt.headers {
			name, value, _ := strings.Cut(header, ": ")
			request.Header.Set(name, value)
		}
		newGuard(tt.opts, tt.address).data(func(http.ResponseWriter, *http.Request) {}).ServeHTTP(response, request)
		if response.Code != tt.want || strings.Contains(response.Body.String(), "s3cret") {
			t.Errorf("%s: got %d %s, want %d", tt.name, response.Code, response.Body, tt.want)
		}
	}
}
