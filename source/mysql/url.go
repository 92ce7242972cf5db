package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/cdc/cdc/internal/problem"
)

// A target is where to connect, and how.
type target struct {
	address, user, password, database string

	tls         *tls.Config // nil for none
	tlsOptional bool
}

// parseURL takes the options ssl-mode and ssl-ca, as MySQL's own client does.
func parseURL(raw, password string) (target, error) {
	u, err := url.Parse(raw)
	if err != nil { // which quotes the URL
		return target{}, problem.New("the url is malformed").WithFix("write it as mysql://user:password@host:3306/database")
	}
	t := target{
		address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306")),
		user:    u.User.Username(), database: strings.TrimPrefix(u.Path, "/"),
	}
	inURL, _ := u.User.Password()
	t.password = cmp.Or(password, inURL)

	var mode, caFile string
	for key, values := range u.Query() {
		switch normalize(key) {
		case "sslmode":
			mode = normalize(values[0])
		case "sslca":
			caFile = values[0]
		default:
			return t, problem.New("the url has the option %s, which cdc does not know", key).WithFix("remove it; the options are ssl-mode and ssl-ca")
		}
	}
	if mode == "" && caFile != "" {
		mode = "verifyidentity"
	}
	t.tlsOptional = mode == "" || mode == "preferred"
	t.tls, err = tlsConfig(mode, caFile, u.Hostname())
	return t, err
}

func normalize(word string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(word))
}

func tlsConfig(mode, caFile, host string) (*tls.Config, error) {
	if mode == "verifyca" && caFile == "" { // anyone can have a public authority sign for a name of their own
		mode = "verifyidentity"
	}
	config := &tls.Config{ServerName: host, InsecureSkipVerify: mode != "verifyidentity"}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, problem.New("the url's ssl-ca, %s, cannot be read as a PEM certificate", caFile).
				WithFix("give the path of the certificate that signed the server's")
		}
	}
	switch mode {
	case "disabled":
		return nil, nil
	case "", "preferred", "required", "verifyidentity":
	case "verifyca":
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			if _, err := state.PeerCertificates[0].Verify(options); err != nil {
				return &tls.CertificateVerificationError{Err: err}
			}
			return nil
		}
	default:
		return nil, problem.New("the url's ssl-mode is not one that MySQL has").
			WithFix("choose DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
	}
	return config, nil
}
