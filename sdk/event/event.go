// Package event is a domain event as cdc publishes it, and as the other packages of the SDK take and give it.
package event

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// An Event is something that has happened.
type Event struct {
	// These make the envelope.
	ID            string          `json:"event_id"`
	Type          string          `json:"event_type"`
	SchemaVersion string          `json:"schema_version"`
	Timestamp     time.Time       `json:"timestamp"`
	Source        string          `json:"source"`
	Payload       json.RawMessage `json:"payload"`

	// Key says what the event is about, such as an order's id. Events with the same key keep their order.
	Key  string   `json:"-"`
	Tags []string `json:"-"`
	// Traceparent is the W3C trace context in which the event was written, if any.
	Traceparent string `json:"-"`
	// Redelivered marks an event that was sent again by hand, and so comes out of its order.
	Redelivered bool `json:"-"`
}

// MaxID is the most bytes that an event's id may have.
const MaxID = 255

// ErrInvalid is wrapped by every error that is the event's own fault, so that trying again cannot help.
var ErrInvalid = errors.New("invalid event")

// Invalid returns an error that wraps [ErrInvalid].
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

// Validate fails unless e has a usable id, a type, a time and a JSON payload.
func (e Event) Validate() error {
	if !json.Valid(e.Payload) || !utf8.Valid(e.Payload) {
		return Invalid("its payload is not JSON in UTF-8")
	}
	return e.validateHead()
}

func (e Event) validateHead() error {
	switch {
	case e.ID == "":
		return Invalid("it has no id")
	case len(e.ID) > MaxID || !isText(e.ID):
		return Invalid("its id is not text of at most %d bytes", MaxID)
	case e.Type == "" || !isText(e.Type):
		return Invalid("it has no type, or one that is not text")
	case e.Timestamp.IsZero() || e.Timestamp.UTC().Year() < 1 || e.Timestamp.UTC().Year() > 9999:
		return Invalid("it has no timestamp in the years 1 to 9999")
	}
	for _, tag := range e.Tags {
		if tag == "" || tag != strings.TrimSpace(tag) || strings.Contains(tag, ",") {
			return Invalid("its tag %.64q is empty, or has a comma or spaces around it", tag)
		}
	}
	return nil
}

// isText reports whether every database can store s.
func isText(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

// Envelope returns e as a record's value. Unlike [json.Marshal], it keeps the payload's very bytes.
func (e Event) Envelope() []byte {
	payload := e.Payload
	e.Payload, e.Timestamp = nil, e.Timestamp.UTC()
	head, _ := json.Marshal(e) // only a year that Validate refuses can fail
	if len(payload) == 0 || len(head) == 0 {
		return head
	}
	return append(append(head[:len(head)-len("null}")], payload...), '}')
}

// Schemas holds payloads against their schemas. The function Open of the package
// github.com/cdc/cdc/schema returns one for a folder or a registry, as cdc itself reads them.
type Schemas interface {
	// Validate wraps [ErrInvalid] if the event is at fault. Any other error means that there is no telling for now.
	Validate(context.Context, Event) error
}

// A Subscription is the events that have any of some types, or any of some tags.
type Subscription struct {
	Types []string `json:"types,omitempty"`
	Tags  []string `json:"tags,omitempty"`
}

// Includes reports whether an event with a type and some tags is among them.
func (s Subscription) Includes(eventType string, tags []string) bool {
	return slices.Contains(s.Types, eventType) || slices.ContainsFunc(tags, func(tag string) bool { return slices.Contains(s.Tags, tag) })
}
