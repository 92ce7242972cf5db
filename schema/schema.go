// Package schema holds payloads against JSON Schemas, which are kept by event
// type and version in a folder or a registry.
package schema

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/cdc/cdc/internal/problem"
)

// A Store is where schemas are kept. An error that is no lasting problem is an outage.
type Store interface {
	Types(context.Context) ([]string, error)
	// Schemas returns every version that an event type has, which may be none.
	Schemas(ctx context.Context, eventType string) ([]*Schema, error)
	fmt.Stringer
}

// A Schema is one version of one event type's.
type Schema struct {
	Type, Version string

	full  *jsonschema.Schema
	quick *rule // nil if only full can judge
}

func (s *Schema) String() string { return s.Type + " " + s.Version }

var zerosAtEnd = regexp.MustCompile(`(\.0+)+$`)

// canonical spells alike the versions that people take for the same: 1, 1.0 and v1.0.0.
func canonical(version string) string {
	return zerosAtEnd.ReplaceAllString(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(version)), "v"), "")
}

// A loader gives the compiler a schema's documents.
type loader struct {
	read    func(url string) (any, error)
	dynamic bool // whether any has a reference that depends on the way to it
}

func (l *loader) Load(url string) (any, error) {
	document, err := l.read(url)
	text := fmt.Sprint(document)
	l.dynamic = l.dynamic || strings.Contains(text, "$dynamicRef") || strings.Contains(text, "$recursiveRef")
	return document, err
}

func compile(eventType, version, url string, read func(url string) (any, error)) (*Schema, error) {
	compiler, documents := jsonschema.NewCompiler(), &loader{read: read}
	compiler.UseLoader(documents)
	compiler.AssertFormat() // whoever writes one expects it to count, though the later drafts make that optional
	full, err := compiler.Compile(url)
	if failed, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, failed.Err
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = errors.New(firstViolation(invalid.Err))
	}
	if err != nil {
		return nil, problem.New("the schema %s %s is not valid: %v", eventType, version, err).WithFix("correct it; a pattern takes RE2's syntax")
	}
	s := &Schema{Type: eventType, Version: version, full: full}
	if !documents.dynamic {
		s.quick = rules{}.of(full)
	}
	return s, nil
}

// Validate returns what is wrong with a payload, which must be JSON.
func (s *Schema) Validate(payload []byte) error {
	if s.quick != nil && s.quick.accepts(payload) {
		return nil
	}
	if err := validate(s.full, payload); err != nil {
		return errors.New(firstViolation(err))
	}
	return nil
}

func validate(s *jsonschema.Schema, text []byte) (err error) {
	defer func() {
		if recover() != nil { // the library does on a number such as 1e999999999
			err = errors.New("it has a number that is too large to check")
		}
	}()
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return err
	}
	return s.Validate(value)
}

var english = message.NewPrinter(language.English)

// firstViolation picks one cause from the library's tree of them, and the same one each time.
func firstViolation(err error) string {
	v, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err.Error()
	}
	first := ""
	for _, cause := range v.Causes {
		if text := firstViolation(cause); first == "" || text < first {
			first = text
		}
	}
	if first != "" {
		return first
	}
	return fmt.Sprintf("at /%.200s: %.300s", strings.Join(v.InstanceLocation, "/"), v.ErrorKind.LocalizedString(english))
}

// Verify fails if any schema of a store cannot be read.
func Verify(ctx context.Context, store Store) error {
	types, err := store.Types(ctx)
	errs := []error{err}
	for _, eventType := range types {
		_, err := store.Schemas(ctx, eventType)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
