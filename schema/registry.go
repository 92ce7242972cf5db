package schema

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/textfile"
)

// A Registry speaks the API of Confluent's schema registry. An event type is a
// subject, and a version is the registry's own number unless the schema's
// metadata has the property schema_version.
type Registry struct {
	client  *sr.Client
	address string // without the password
}

// NewRegistry takes the user and the password from the URL.
func NewRegistry(address string) (*Registry, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, problem.New("the registry is not a URL").WithFix("write http://HOST:8081, or https://KEY:SECRET@HOST")
	}
	options := []sr.ClientOpt{sr.UserAgent("cdc"), sr.HTTPClient(&http.Client{Timeout: 5 * time.Second})}
	if password, _ := u.User.Password(); u.User != nil {
		options, u.User = append(options, sr.BasicAuth(u.User.Username(), password)), nil
	}
	client, err := sr.NewClient(append(options, sr.URLs(u.String()))...)
	return &Registry{client, u.String()}, err
}

func (r *Registry) String() string { return "the registry at " + r.address }

// Types implements Store.
func (r *Registry) Types(ctx context.Context) ([]string, error) {
	subjects, err := r.client.Subjects(ctx)
	return subjects, r.explain(err)
}

// Schemas implements Store. It leaves out those in Avro and Protobuf.
func (r *Registry) Schemas(ctx context.Context, eventType string) (schemas []*Schema, err error) {
	if len(eventType) > 255 || !subject.MatchString(eventType) {
		return nil, nil // it comes from a row, and must neither reach another page nor stall the source
	}
	versions, err := r.client.Schemas(ctx, eventType)
	if said, ok := errors.AsType[*sr.ResponseError](err); ok && said.ErrorCode == sr.ErrSubjectNotFound.Code {
		return nil, nil
	}
	for _, v := range versions {
		if v.Type != sr.TypeJSON {
			continue
		}
		s, err := r.compile(ctx, v)
		if err != nil {
			return nil, err
		}
		schemas = append(schemas, s)
	}
	return schemas, r.explain(err)
}

// subject matches the names that every registry, and every proxy before it, takes in a path.
var subject = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.:$+@ -]*$`) // a count here would compile to megabytes

func (r *Registry) compile(ctx context.Context, root sr.SubjectSchema) (*Schema, error) {
	version := strconv.Itoa(root.Version)
	if root.SchemaMetadata != nil && root.SchemaMetadata.Properties["schema_version"] != "" {
		version = root.SchemaMetadata.Properties["schema_version"]
	}
	base, documents := &url.URL{Scheme: "registry", Host: "schemas", Path: "/root"}, map[string]any{}
	if err := r.gather(ctx, root, base, documents); err != nil {
		return nil, err
	}
	return compile(root.Subject, version, base.String(), func(location string) (any, error) {
		if document, ok := documents[location]; ok {
			return document, nil
		}
		return nil, problem.New("the schema %s %s refers to %s, which is not among its references", root.Subject, version, location).
			WithFix("register it with that reference")
	})
}

// gather adds a schema to documents, and all that it refers to, each under the URL by which it is reached.
func (r *Registry) gather(ctx context.Context, s sr.SubjectSchema, at *url.URL, documents map[string]any) error {
	var document any
	if err := textfile.DecodeJSON(s.Schema.Schema, &document); err != nil {
		return problem.New("version %d of the subject %s: %v", s.Version, s.Subject, err).WithFix("replace it in the registry")
	}
	documents[at.String()] = document
	if object, ok := document.(map[string]any); ok {
		id, _ := object["$id"].(string)
		if own, err := at.Parse(id); err == nil {
			at = own
		}
	}
	for _, reference := range s.References {
		place, err := at.Parse(reference.Name)
		if err != nil || documents[place.String()] != nil {
			continue
		}
		referred, err := r.client.SchemaByVersion(ctx, reference.Subject, reference.Version)
		if err != nil {
			return r.explain(err)
		}
		if err := r.gather(ctx, referred, place, documents); err != nil {
			return err
		}
	}
	return nil
}

// explain makes no answer pass for "there is no schema": a proxy in trouble says 404 too.
func (r *Registry) explain(err error) error {
	said, answered := errors.AsType[*sr.ResponseError](err)
	switch {
	case err == nil:
		return nil
	case answered && (said.StatusCode == http.StatusUnauthorized || said.StatusCode == http.StatusForbidden):
		return problem.New("%s refuses cdc (%d)", r, said.StatusCode).WithFix("give schemas.registry a user and a password that may read its subjects")
	case answered:
		return problem.Passing("%s answers %d: %.200v", r, said.StatusCode, err).WithFix("bring it back, or correct schemas.registry")
	}
	return problem.Passing("%s cannot be reached: %v", r, err).WithFix("bring it back, or correct schemas.registry")
}
