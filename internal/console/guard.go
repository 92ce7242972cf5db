package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/cdc/cdc/internal/problem"
)

// A guard keeps payloads from other machines, and from other sites that the user's browser has open.
type guard struct {
	Options
	hasToken bool
	exposed  bool // whether another machine is meant to, or can, reach it
}

func newGuard(opts Options, address net.Addr) *guard {
	tcp, _ := address.(*net.TCPAddr)
	return &guard{opts, opts.Token.Reveal() != "" || opts.TokenFile != "", tcp == nil || !tcp.IP.IsLoopback() || len(opts.Hosts) > 0}
}

// page guards what holds no data, and so may be linked to.
func (g *guard) page(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if host := (&url.URL{Host: r.Host}).Hostname(); g.answersTo(host) {
			next.ServeHTTP(w, r)
		} else {
			respond(w, http.StatusMisdirectedRequest, problem.New("the console does not answer to the host %.100q", host).
				WithFix("add it to http.hosts, and set http.token"))
		}
	})
}

// answersTo refuses the names that a hostile site could point at this machine. An address is no such name.
func (g *guard) answersTo(host string) bool {
	if ip := net.ParseIP(host); ip != nil {
		return ip.IsLoopback() || g.exposed || g.hasToken
	}
	same := func(name string) bool { return strings.EqualFold(name, host) }
	return same("localhost") || slices.ContainsFunc(g.Hosts, same)
}

func (g *guard) data(next http.HandlerFunc) http.Handler {
	return g.page(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if code, refusal := g.judge(r); refusal != nil {
			respond(w, code, refusal)
		} else {
			next(w, r)
		}
	}))
}

func (g *guard) judge(r *http.Request) (code int, refusal *problem.Problem) {
	asWrite := *r
	asWrite.Method = http.MethodPost // the check lets every read through
	if http.NewCrossOriginProtection().Check(&asWrite) != nil {
		return http.StatusForbidden, problem.New("the request comes from another site").WithFix("open the console itself")
	}
	proxied := r.Header.Get("Forwarded") != "" || r.Header.Get("X-Forwarded-For") != ""
	switch token, err := g.Token.Or(g.TokenFile); {
	case err != nil:
		return http.StatusServiceUnavailable, problem.New("http.token_file cannot be read").WithFix("run `cdc check`, which says why")
	case !g.hasToken && (g.exposed || proxied):
		return http.StatusForbidden, problem.New("the console shows payloads, so beyond loopback it needs a token").WithFix("set http.token or http.token_file")
	case g.hasToken && !matches(r.Header.Get("Authorization"), "Bearer "+token):
		return http.StatusUnauthorized, problem.New("the token is missing or wrong").WithFix("give the value of http.token")
	}
	return 0, nil
}

// matches takes as long whatever the two have in common, their length included.
func matches(given, wanted string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(wanted))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}
