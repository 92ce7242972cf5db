package mysql

import "testing"

func TestPublicAuthoritiesVouchOnlyForTheHostsName(t *testing.T) {
	config, err := tlsConfig("verifyca", "", "db.example.com")
	if err != nil || config.InsecureSkipVerify || config.ServerName != "db.example.com" {
		t.Errorf("any publicly signed certificate would do: %+v, %v", config, err)
	}
}
