package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// A Certificate is valid for 127.0.0.1, as a server's or a client's. It is its own authority.
type Certificate struct {
	PEM string // the key and the certificate
	// File holds PEM, and CAFile the certificate alone.
	File, CAFile string
}

// NewCertificate makes one for a name, and puts its files into a folder.
func NewCertificate(dir, name string) (*Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.ParseIP(loopback)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	signed, signErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	both := append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), public...)
	c := &Certificate{string(both), filepath.Join(dir, name+".pem"), filepath.Join(dir, name+"-ca.pem")}
	return c, errors.Join(signErr, keyErr, os.WriteFile(c.File, both, 0o600), os.WriteFile(c.CAFile, public, 0o600))
}
