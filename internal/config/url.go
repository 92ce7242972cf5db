package config

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/secret"
)

// A URL is a database's address, which may hold a password. After Load its
// scheme is in lower case, and its user and password are percent-encoded.
type URL = secret.URL

// Access is how to reach a database.
type Access struct {
	URL URL `yaml:"url"`
	// These are empty when the URL has the password.
	Password     secret.Text `yaml:"password"`
	PasswordFile string      `yaml:"password_file"`
}

func (s *Access) check(at *place) {
	normal, hasPassword, bad := parseURL(strings.TrimSpace(s.URL.Reveal()))
	if bad != nil {
		at.key("url").fail(bad)
	} else {
		s.URL.Text = secret.New(normal)
	}

	if !hasPassword {
		checkSecret(at, "password", s.Password, &s.PasswordFile)
	} else if s.PasswordFile != "" || s.Password.Reveal() != "" {
		key := map[bool]string{true: "password", false: "password_file"}[s.PasswordFile == ""]
		at.key(key).fail(problem.New("the password is given twice").WithFix("keep one of the password in the url, password and password_file"))
	}
}

// A Driver is a kind of database.
type Driver string

// The drivers.
const (
	Postgres Driver = "postgres"
	MySQL    Driver = "mysql"
)

var drivers = map[string]Driver{"postgres": Postgres, "postgresql": Postgres, "mysql": MySQL}

// Driver returns the kind of database that the URL names.
func (s Access) Driver() Driver {
	scheme, _, _ := strings.Cut(s.URL.Reveal(), "://")
	return drivers[strings.ToLower(strings.TrimSpace(scheme))]
}

// PasswordVariable is where a configuration that cdc has written takes the password from.
const PasswordVariable = "DB_PASSWORD"

// NewSource returns a source that has only a URL, and a password for when that has none.
func NewSource(rawURL, password string) (Source, error) {
	normal, hasPassword, bad := parseURL(strings.TrimSpace(rawURL))
	if bad != nil {
		return Source{}, bad
	}
	s := Source{Access: Access{URL: URL{Text: secret.New(normal)}}}
	if !hasPassword {
		s.Password = secret.New(password)
	}
	return s, nil
}

// split returns the URL with a stand-in for its hosts, and those.
func (s Source) split() (u *url.URL, hosts string) {
	parts := urlParts.FindStringSubmatch(s.URL.Reveal())
	u, _ = url.Parse(parts[1] + "://" + parts[2] + "host" + parts[4]) // parseURL has
	return u, parts[3]
}

// Database returns the database's name.
func (s Source) Database() string {
	u, _ := s.split()
	return strings.Trim(u.Path, "/")
}

// SafeURL returns the URL for a configuration, with PasswordVariable in place of a password.
func (s Source) SafeURL() string {
	u, hosts := s.split()
	user, query := url.User(u.User.Username()).String(), u.Query()
	if password, _ := u.User.Password(); password != "" || query.Has("password") || s.Password.Reveal() != "" {
		user += ":${" + PasswordVariable + "}"
	}
	query.Del("password")
	query.Del("sslpassword")
	return strings.TrimSuffix(u.Scheme+"://"+user+"@"+hosts+u.EscapedPath()+"?"+strings.ReplaceAll(query.Encode(), "%2F", "/"), "?")
}

// escapeInURL encodes a value that stands before the @ or for a parameter's
// value. Colons stay, so that one variable can hold both user and password.
func escapeInURL(before, value, after string) string {
	next := strings.IndexAny(after, "@/?")
	inUser := strings.Contains(before, "://") && next >= 0 && after[next] == '@'
	inQuery := strings.Contains(before, "?") && strings.HasSuffix(before, "=")
	if !inUser && !inQuery {
		return value
	}
	return strings.NewReplacer("+", "%20", "%3A", ":").Replace(url.QueryEscape(value))
}

const (
	urlForm   = "write postgres://USER:PASSWORD@HOST:5432/DATABASE or mysql://USER:PASSWORD@HOST:3306/DATABASE"
	urlEscape = urlForm + "; give a password that has special characters as ${NAME} in the URL, or under the key password"
)

// urlParts finds the scheme, the user's part, the hosts and the rest. net/url does not know lists of hosts.
var urlParts = regexp.MustCompile(`(?s)^([^:/]+)://([^/?#]*@)?([^/?#]*)(.*)$`)

// parseURL checks raw, and returns it spelled so that every driver reads it alike.
func parseURL(raw string) (normal string, hasPassword bool, bad *problem.Problem) {
	parts := urlParts.FindStringSubmatch(raw)
	if bad := checkScheme(raw, parts); bad != nil {
		return "", false, bad
	}
	scheme, user, hosts, rest := strings.ToLower(parts[1]), parts[2], parts[3], parts[4]
	u, err := url.Parse(scheme + "://" + user + "host" + rest)
	// A / ? or # in a password ends the user's part early, and would pass the rest off as host and database.
	if path, _, _ := strings.Cut(rest, "?"); err != nil || strings.Contains(path, "@") || strings.Contains(rest, "#") {
		return "", false, problem.New("url is not a valid URL").WithFix(urlEscape)
	}
	switch {
	case u.User.Username() == "":
		bad = problem.New("url has no user").WithFix(urlEscape)
	case strings.Trim(u.Path, "/") == "":
		bad = problem.New("url has no database").WithFix(urlEscape)
	case hosts == "" && drivers[scheme] == Postgres && u.Query().Has("host"): // a Unix socket
	default:
		bad = checkHosts(drivers[scheme], strings.Split(hosts, ","))
	}
	password, _ := u.User.Password()
	return scheme + "://" + u.User.String() + "@" + hosts + rest, password != "" || u.Query().Has("password"), bad
}

func checkScheme(raw string, parts []string) *problem.Problem {
	switch lower := strings.ToLower(raw); {
	case raw == "":
		return problem.New("there is no url").WithFix(urlForm)
	case strings.HasPrefix(lower, "jdbc:"):
		return problem.New("url is a JDBC URL").WithFix("drop jdbc: and the JDBC parameters, and " + urlForm)
	case strings.HasPrefix(lower, "mariadb:"):
		return problem.New("url names MariaDB, which cdc does not support: its binlog differs from MySQL's").
			WithFix("use MySQL or PostgreSQL")
	case parts == nil || drivers[strings.ToLower(parts[1])] == "":
		return problem.New("url does not start with postgres://, postgresql:// or mysql://").WithFix(urlForm)
	}
	return nil
}

func checkHosts(driver Driver, hosts []string) *problem.Problem {
	if driver == MySQL && len(hosts) > 1 {
		return problem.New("url lists several hosts, which only a PostgreSQL URL may do").WithFix("keep one")
	}
	for _, host := range hosts {
		u, err := url.Parse("//" + host)
		if err != nil || u.Hostname() == "" || (u.Port() != "" && portOf(u.Host) < 1) {
			return problem.New("url has no valid host and port").WithFix(urlEscape)
		}
	}
	return nil
}
