package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/cdc/cdc/internal/testenv"
)

func certificate(t *testing.T, name string) *testenv.Certificate {
	t.Helper()
	c, err := testenv.NewCertificate(t.TempDir(), name)
	check(t, err)
	return c
}

func fileWith(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func document(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(repositoryRoot, path))
	check(t, err)
	return string(text)
}

// startSecuredKafka starts a broker that enforces ACLs on all but the tests' own anonymous clients.
func startSecuredKafka(t *testing.T, server, client *testenv.Certificate) *testenv.Kafka {
	const login, module = "listener.name.login.", "org.apache.kafka.common.security."
	return own(t, testenv.StartKafka, testenv.KafkaOptions{
		Listeners: map[string]string{"TLS": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL"},
		Settings: map[string]string{
			"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS",
			"ssl.keystore.type": "PEM", "ssl.keystore.location": server.File, "ssl.truststore.type": "PEM", "ssl.truststore.location": client.CAFile,

			"listener.name.mutual.ssl.client.auth":   "required",
			login + "sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
			login + "plain.sasl.jaas.config":         module + `plain.PlainLoginModule required user_plain="` + password + `";`,
			login + "scram-sha-256.sasl.jaas.config": module + "scram.ScramLoginModule required;",
			login + "scram-sha-512.sasl.jaas.config": module + "scram.ScramLoginModule required;",
			login + "oauthbearer.sasl.jaas.config":   module + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
		},
	})
}

// tokenFor returns an unsigned token, which is what Kafka's own validator takes by default.
func tokenFor(user string) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(fmt.Appendf(nil, `{"sub":%q,"iat":%d,"exp":%d}`, user, time.Now().Unix()-60, time.Now().Unix()+3600)) + "."
}

var documentedACL = regexp.MustCompile("(?m)^\\| `cdc (\\w+)` \\| (topic|group|transactional id) `(\\S+)` \\| (.*) \\|$")

// allow gives a user the ACLs that the manual lists for a command, and no others.
func (s *scenario) allow(user, command string) {
	s.Helper()
	for _, row := range documentedACL.FindAllStringSubmatch(document(s.T, "docs/kafka.md"), -1) {
		if row[1] != command {
			continue
		}
		acl := kadm.NewACLs().Allow("User:" + user).ResourcePatternType(kadm.ACLPatternLiteral)
		resource := map[string]func(...string) *kadm.ACLBuilder{"topic": acl.Topics, "group": acl.Groups, "transactional id": acl.TransactionalIDs}[row[2]]
		resource(strings.NewReplacer("SOURCE", s.name, "CLUSTER", s.name, "TO", s.name+".again").Replace(row[3]))
		var operations []kadm.ACLOperation
		for name := range strings.SplitSeq(row[4], ", ") {
			operation, err := kmsg.ParseACLOperation(name)
			check(s.T, err)
			operations = append(operations, operation)
		}
		created, err := s.admin().CreateACLs(s.Context(), acl.Operations(operations...))
		check(s.T, err)
		check(s.T, created[0].Err)
	}
}

// awaitSuccess is for a command that needs ACLs, which take effect a moment after they are made.
func (s *scenario) awaitSuccess(args ...string) {
	s.Helper()
	check(s.T, s.cdc.Configure(s.config()))
	var last testenv.Result
	defer func() {
		if s.Failed() {
			s.Log(last)
		}
	}()
	s.eventually(fmt.Sprint("cdc ", args, " to succeed"), func() bool {
		last, _ = s.cdc.Command(s.patient(), "", args...)
		return last.Status == 0
	})
}

func TestSecuredKafka(t *testing.T) {
	t.Parallel()
	server, client := certificate(t, "broker"), certificate(t, "client")
	broker := startSecuredKafka(t, server, client)
	identityProvider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, secret, _ := r.BasicAuth(); secret == password {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(map[string]any{"access_token": tokenFor(user), "expires_in": 3600})
		} else {
			http.Error(w, "no", http.StatusUnauthorized)
		}
	}))
	t.Cleanup(identityProvider.Close)

	trust := ", tls: {ca_file: " + server.CAFile + "}"
	sasl := func(members string) string { return trust + ", sasl: {mechanism: " + members + "}" }
	oauth := "OAUTHBEARER, token_url: " + identityProvider.URL + ", username: service, password: "
	for _, tt := range []struct{ name, listener, user, right, wrong, complaint string }{
		{"TLS", "TLS", "ANONYMOUS", trust, ", tls: {enabled: true}", "certificate is not trusted"},
		{"mutual TLS", "MUTUAL", "CN=client", fmt.Sprintf(", tls: {ca_file: %s, cert_file: %s, key_file: %[2]s}", server.CAFile, client.File), trust, "cert_file"},
		{"PLAIN", "LOGIN", "plain", sasl("plain, username: plain, password: '${SECRET}'"), sasl("plain, username: plain, password: 'x${SECRET}'"), "refused the login"},
		{"SCRAM-SHA-256", "LOGIN", "scram256", sasl("SCRAM-SHA-256, username: scram256, password_file: " + fileWith(t, password+"\r\n")),
			sasl("SCRAM-SHA-256, username: scram256, password: wrong"), "refused the login"},
		{"SCRAM-SHA-512", "LOGIN", "scram512", sasl("SCRAM-SHA-512, username: scram512, password: " + password),
			sasl("SCRAM-SHA-256, username: scram512, password: " + password), "refused the login"},
		{"a token's file", "LOGIN", "pod", sasl("OAUTHBEARER, token_file: " + fileWith(t, tokenFor("pod"))),
			sasl("OAUTHBEARER, token_file: " + fileWith(t, "no.good.")), "refused the login"},
		{"a token's URL", "LOGIN", "service", sasl(oauth + password), sasl(oauth + "x" + password), "gives no token: 401"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			s := newScenario(t, sharedPostgres(t))
			s.kafka, s.brokers, s.cdc.Env = broker, []string{broker.Node(0).Listener(tt.listener)}, []string{"SECRET=" + password}
			s.inCluster(0)
			if mechanism := map[string]kadm.ScramMechanism{"scram256": kadm.ScramSha256, "scram512": kadm.ScramSha512}[tt.user]; mechanism != 0 {
				_, err := s.admin().AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: tt.user, Mechanism: mechanism, Iterations: 4096, Password: password}})
				check(t, err)
			}
			s.sink = tt.wrong
			contains(t, s.command(1, "check"), tt.complaint)

			if s.sink = tt.right; tt.user == "plain" {
				contains(t, s.command(1, "check"), "ACL")
			}
			s.allow(tt.user, "run")
			s.awaitSuccess("check")
			s.start()
			s.insert(1, 3)
			s.wantPublished(span(1, 3))
			s.awaitStatus("sources.0.state", "streaming")
			if tt.user == "plain" {
				s.useTheOtherCommands(tt.user)
			}
		})
	}
}

func (s *scenario) useTheOtherCommands(user string) {
	s.exec(`INSERT INTO domain_event (payload) VALUES ('{"n": 4}')`)
	s.catchUp()
	s.allow(user, "tail")
	s.awaitSuccess("tail", "--from-beginning", "--count=1")
	s.allow(user, "dlq")
	s.tables = `{name: domain_event, columns: {event_type: "event_type ?? 'late'"}}`
	s.awaitSuccess("dlq", "retry", "--all")
	s.wantPublished(span(1, 4))
	s.allow(user, "find")
	s.allow(user, "replay")
	s.awaitSuccess("replay", "--yes", "--to", s.name+".again")
}

func TestDatabasesOverVerifiedTLS(t *testing.T) {
	t.Parallel()
	identity, stranger := certificate(t, "database"), certificate(t, "stranger")
	test := func(s *scenario) {
		s.exec(s.fill("<SELECT|ALTER USER ~ REQUIRE SSL>", 0))
		verify := s.pick("?sslmode=verify-full&sslrootcert=", "?ssl-mode=VERIFY_IDENTITY&ssl-ca=")
		s.query = verify + stranger.CAFile
		contains(s.T, s.command(1, "check"), "certificate", "fix:")
		s.query, s.address = verify+identity.CAFile, strings.Replace(s.address, "127.0.0.1", "localhost", 1)
		contains(s.T, s.command(1, "check"), "certificate", "localhost")

		s.address = s.server.Addr()
		s.insert(1, 2)
		s.start()
		s.insert(3, 4)
		s.wantPublished(span(1, 4))
		if s.postgres {
			equal(s.T, "whether all its connections are encrypted", s.value(s.fill("SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = '~'", 0)), "true")
		}
	}
	on(t, "postgres", func(t *testing.T) databaseServer {
		return own(t, testenv.StartPostgres, testenv.PostgresOptions{TLS: identity})
	}, test)
	on(t, "mysql", func(t *testing.T) databaseServer {
		return own(t, testenv.StartMySQL, testenv.MySQLOptions{Settings: map[string]string{"ssl_cert": identity.CAFile, "ssl_key": identity.File}})
	}, test)
}

var documentedGrants = regexp.MustCompile("(?s)```sql\n(CREATE (?:ROLE|USER) .*?)```")

func TestDocumentedGrantsAreEnough(t *testing.T) {
	onEach(t, func(s *scenario) {
		s.inCluster(0)
		s.exec(s.fill("<REASSIGN OWNED BY ~ TO CURRENT_USER; DROP OWNED BY ~; DROP ROLE ~|DROP USER ~>", 0))
		grants := documentedGrants.FindStringSubmatch(document(s.T, s.pick("docs/postgres.md", "docs/mysql.md")))[1]
		s.exec(strings.NewReplacer("cdc_order_service", "cdc_"+s.name, "cdc", s.name, "shop", s.name, "...", password, "…", password).Replace(grants))
		s.insert(1, 2)
		s.start()
		s.awaitMetric("cdc_lag_bytes", "known", func(float64) bool { return true })
		s.join()
		check(s.T, s.cdc.Freeze()) // the other has to put it off the slot, with those grants alone
		s.insert(3, 4)
		s.wantPublished(span(1, 4))
		if server, ok := s.server.(*testenv.Postgres); ok {
			evicted := regexp.MustCompile(`administrator command\n(.*CONTEXT.*\n)?.*START_REPLICATION SLOT "cdc_` + s.name + `"`)
			equal(s.T, "whether it was put off the slot before it timed out", evicted.MatchString(server.Log()), true)
		}
	})
}
