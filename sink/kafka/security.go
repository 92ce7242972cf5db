package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/secret"
)

// A Mechanism is a way to log in.
type Mechanism string

// The mechanisms.
const (
	Plain       Mechanism = sarama.SASLTypePlaintext
	SCRAMSHA256 Mechanism = sarama.SASLTypeSCRAMSHA256
	SCRAMSHA512 Mechanism = sarama.SASLTypeSCRAMSHA512
	OAuthBearer Mechanism = sarama.SASLTypeOAuth
)

// SASLOptions say how to log in. For OAuthBearer there is a token's file, or a
// URL that gives tokens to the client whose id and secret are the username and the password.
type SASLOptions struct {
	Mechanism    Mechanism   `yaml:"mechanism"`
	Username     string      `yaml:"username"`
	Password     secret.Text `yaml:"password"`
	PasswordFile string      `yaml:"password_file"`

	TokenFile  string            `yaml:"token_file"`
	TokenURL   string            `yaml:"token_url"`
	Scopes     []string          `yaml:"scopes"`
	Extensions map[string]string `yaml:"extensions"`
}

// secure reads the secrets anew for each connection, so that a replaced one needs no restart.
func (s *Store) secure(config *sarama.Config) (err error) {
	if config.Net.TLS.Config, err = s.opts.TLS.Config(); err != nil {
		return err
	}
	config.Net.TLS.Enable = config.Net.TLS.Config != nil

	o, login := s.opts.SASL, &config.Net.SASL
	login.Enable, login.Mechanism, login.User = o.Mechanism != "", sarama.SASLMechanism(o.Mechanism), o.Username
	login.Password, err = o.Password.Or(o.PasswordFile)
	switch o.Mechanism {
	case SCRAMSHA256:
		login.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &scramClient{hash: scram.SHA256} }
	case SCRAMSHA512:
		login.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &scramClient{hash: scram.SHA512} }
	case OAuthBearer:
		login.TokenProvider = s.tokens
		_, err = s.tokens.Token() // sarama would pass its failure off as an unreachable broker
	}
	return err
}

type scramClient struct {
	hash scram.HashGeneratorFcn
	*scram.ClientConversation
}

// Begin leaves the password as it is, since Kafka does not normalize it either.
func (c *scramClient) Begin(user, password, authzID string) error {
	client, err := c.hash.NewClientUnprepped(user, password, authzID)
	if err == nil {
		c.ClientConversation = client.NewConversation()
	}
	return err
}

// tokens shares one token among all of a store's connections, for as long as it lasts.
type tokens struct {
	SASLOptions
	mu   sync.Mutex
	last *oauth2.Token
}

func (t *tokens) Token() (*sarama.AccessToken, error) {
	text, err := secret.Text{}.Or(t.TokenFile)
	if t.TokenURL != "" {
		text, err = t.fetch()
	}
	return &sarama.AccessToken{Token: strings.TrimSpace(text), Extensions: t.Extensions}, err
}

func (t *tokens) fetch() (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.last.Valid() && !t.last.Expiry.IsZero() {
		return t.last.AccessToken, nil
	}
	password, err := t.Password.Or(t.PasswordFile)
	if err != nil {
		return "", err
	}
	client := clientcredentials.Config{ClientID: t.Username, ClientSecret: password, TokenURL: t.TokenURL, Scopes: t.Scopes}
	token, err := client.Token(context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: patience / 2}))
	// The answer's body is left out, as it may repeat the request.
	switch said, answered := errors.AsType[*oauth2.RetrieveError](err); {
	case err == nil:
		t.last = token
		return token.AccessToken, nil
	case !answered:
		return "", problem.Passing("sink.kafka.sasl.token_url cannot be reached: %v", err).WithFix("bring it back, or correct it")
	case said.Response.StatusCode >= http.StatusInternalServerError || said.Response.StatusCode == http.StatusTooManyRequests:
		return "", problem.Passing("sink.kafka.sasl.token_url answers %s", said.Response.Status).WithFix("bring it back")
	default:
		return "", problem.New("sink.kafka.sasl.token_url gives no token: %s %.50s", said.Response.Status, said.ErrorCode).
			WithFix("set username and password to the client's id and secret, and check scopes")
	}
}

// refusal returns the problem if connecting failed over TLS or the login, and otherwise nil.
func (o Options) refusal(err error) error {
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	untrusted, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case isUntrusted:
		return problem.New("a broker's certificate is not trusted: %v", untrusted.Err).
			WithFix("set sink.kafka.tls.ca_file to the certificate that signed it, and use the host name that it was made for or set server_name")
	case notTLS:
		return problem.New("a broker does not speak TLS on that port").WithFix("name its TLS listener in sink.kafka.brokers, or remove sink.kafka.tls")
	case strings.Contains(err.Error(), "remote error: tls:"): // crypto/tls has no type for an alert that it receives
		return problem.New("a broker refused the TLS connection, as it does without a client certificate that it trusts").
			WithFix("set sink.kafka.tls.cert_file and key_file")
	case errors.Is(err, sarama.ErrUnsupportedSASLMechanism), errors.Is(err, sarama.ErrIllegalSASLState):
		return problem.New("the broker's listener does not take the mechanism %s", o.SASL.Mechanism).
			WithFix("set sink.kafka.sasl.mechanism to one of its sasl.enabled.mechanisms, or name another listener")
	case errors.Is(err, sarama.ErrSASLAuthenticationFailed):
		return problem.New("Kafka refused the login with %s", o.SASL.Mechanism).WithFix("correct the username and the password, or the token, under sink.kafka.sasl")
	}
	return nil
}
