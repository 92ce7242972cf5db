// Package secret keeps passwords out of logs, errors and pages.
package secret

import (
	"strings"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/textfile"
)

// Text is text that only Reveal gives away. The zero Text is empty.
type Text struct {
	// A pointer, because fmt prints the fields of a value whose methods it cannot reach.
	text *string
}

// New hides text.
func New(text string) Text { return Text{&text} }

// Reveal returns the text.
func (s Text) Reveal() string {
	if s.text == nil {
		return ""
	}
	return *s.text
}

func (Text) String() string { return "[hidden]" }

// MarshalText hides the text from encoders.
func (s Text) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Or returns what a file holds now, less one line end, or with no path, s itself.
// Reading it at each use is what lets a secret be replaced without a restart.
func (s Text) Or(path string) (string, error) {
	if path == "" {
		return s.Reveal(), nil
	}
	text, err := textfile.Read(path)
	if text = strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r"); err != nil {
		return "", problem.New("cannot read a secret: %v", err).
			WithFix("name a readable file; a relative path starts at the configuration file's folder")
	} else if text == "" {
		return "", problem.New("the file %s is empty", path).WithFix("write the secret into it")
	}
	return text, nil
}

// A URL may hold a password.
type URL struct{ Text }
