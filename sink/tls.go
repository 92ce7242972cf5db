package sink

import (
	"crypto/tls"
	"crypto/x509"
	"os"

	"github.com/cdc/cdc/internal/problem"
)

// TLSOptions turn TLS on if any of them is set. The brokers are always verified.
type TLSOptions struct {
	Enabled    bool   `yaml:"enabled"`
	CAFile     string `yaml:"ca_file"` // in place of the system's roots
	CertFile   string `yaml:"cert_file"`
	KeyFile    string `yaml:"key_file"`
	ServerName string `yaml:"server_name"`
}

// Resolve completes the files' paths, and fails unless they can be used.
func (o *TLSOptions) Resolve(resolve func(string) string) error {
	o.CAFile, o.CertFile, o.KeyFile = resolve(o.CAFile), resolve(o.CertFile), resolve(o.KeyFile)
	_, err := o.Config()
	return err
}

// Config reads the files. It returns nil if TLS is off.
func (o TLSOptions) Config() (*tls.Config, error) {
	if o == (TLSOptions{}) {
		return nil, nil
	}
	config := &tls.Config{ServerName: o.ServerName}
	if o.CAFile != "" {
		pem, err := os.ReadFile(o.CAFile)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, problem.New("ca_file, %s, cannot be read as PEM certificates", o.CAFile).
				WithFix("give the certificate that signed the brokers'; `keytool -exportcert -rfc` takes it from a Java truststore")
		}
	}
	if o.CertFile != "" || o.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			return nil, problem.New("cert_file and key_file cannot be used: %v", err).WithFix("give both, as PEM files, and the key without a passphrase")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
