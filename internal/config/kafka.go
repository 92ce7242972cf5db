package config

import (
	"net/url"
	"strings"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/secret"
	"github.com/cdc/cdc/sink/kafka"
)

func checkKafka(at *place, o *kafka.Options) {
	brokers := at.key("brokers")
	var all []string
	for i, entry := range o.Brokers {
		addresses := splitList(entry)
		for _, address := range addresses {
			if portOf(address) < 1 || strings.HasPrefix(address, ":") {
				brokers.index(i).fail(problem.New("the broker %s is not HOST:PORT", quote(address)).
					WithFix("write a host and a port, without a scheme, such as localhost:9092"))
			}
		}
		if len(addresses) == 0 {
			brokers.index(i).fail(problem.New("a broker is empty").WithFix("write a host and a port, such as localhost:9092"))
		}
		all = append(all, addresses...)
	}
	if len(o.Brokers) == 0 {
		brokers.fail(problem.New("there are no brokers").WithFix("write `sink: {kafka: {brokers: [localhost:9092]}}`"))
	}
	o.Brokers = all
	if err := o.TLS.Resolve(at.resolve); err != nil {
		at.key("tls").fail(problem.List(err)[0])
	}
	checkSASL(at.key("sasl"), &o.SASL)

	choose(at.key("delivery"), &o.Delivery, kafka.ExactlyOnce, kafka.AtLeastOnce)
	if o.Topics.Partitions < 1 {
		at.key("topics").key("partitions").fail(problem.New("partitions cannot be %d", o.Topics.Partitions).WithFix("write 1 or more"))
	}
}

func checkSASL(at *place, o *kafka.SASLOptions) {
	if !at.isSet() {
		return
	}
	choose(at.key("mechanism"), &o.Mechanism, kafka.Plain, kafka.SCRAMSHA256, kafka.SCRAMSHA512, kafka.OAuthBearer)
	hasPassword := checkSecret(at, "password", o.Password, &o.PasswordFile)
	checkSecret(at, "token", secret.Text{}, &o.TokenFile)
	switch {
	case o.Mechanism != kafka.OAuthBearer && (o.TokenFile != "" || o.TokenURL != ""):
		at.fail(problem.New("a token is only for the mechanism OAUTHBEARER").WithFix("remove token_file and token_url"))
	case o.Mechanism == kafka.OAuthBearer && (o.TokenFile == "") == (o.TokenURL == ""):
		at.fail(problem.New("OAUTHBEARER needs one source of tokens").WithFix("give token_file, or token_url with the client's id and secret as username and password"))
	case o.TokenURL != "" && !isWebURL(o.TokenURL):
		at.key("token_url").fail(problem.New("token_url is not a URL, or has a password in it").WithFix("write https://HOST/PATH"))
	case o.TokenFile == "" && (o.Username == "" || !hasPassword):
		at.fail(problem.New("sasl lacks a username or a password").WithFix("give username, and password or password_file"))
	}
}

// checkSecret checks a secret that may be given under a key, or in the file under KEY_file. It reports whether it is given.
func checkSecret(at *place, key string, text secret.Text, path *string) bool {
	*path = at.resolve(*path)
	if *path != "" && text.Reveal() != "" {
		at.key(key + "_file").fail(problem.New("the %s is given twice", key).WithFix("keep one of %s and %[1]s_file", key))
	} else if _, err := text.Or(*path); err != nil {
		at.key(key + "_file").fail(problem.List(err)[0])
	}
	return *path != "" || text.Reveal() != ""
}

func isWebURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil
}
