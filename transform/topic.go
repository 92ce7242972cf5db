package transform

import (
	"errors"
	"regexp"
	"strings"

	"github.com/cdc/cdc/internal/problem"
	sdk "github.com/cdc/cdc/sdk/event"
	"github.com/cdc/cdc/sink"
)

// maxTopics keeps a template that takes, say, an order's id from flooding the broker with topics.
const maxTopics = 1000

// A topic is what Topics.Prepare said about a name.
type topic struct {
	name    string
	maxSize int
	refusal error // wraps sink.ErrBadTopic
}

// prepareTopics makes e's destinations ready for a record of some size. An event that is at fault creates no topic.
func (m *Mapping) prepareTopics(e *event, size int) (err error) {
	for _, d := range e.destinations {
		if m.topics[string(d.name)] == nil && e.fault == nil {
			if err := CheckTopic(string(d.name)); err != nil {
				e.fail(problem.New("%s gives the topic %.64q, which %v", d.from, d.name, err).
					WithFix("write values that make a topic name, or change the table's topic"))
			}
		}
	}
	for i := 0; i < len(e.destinations) && e.fault == nil && err == nil; i++ {
		err = m.prepare(e, &e.destinations[i], size)
	}
	return err
}

func (m *Mapping) prepare(e *event, d *destination, size int) error {
	_, fixed := d.from.(literal)
	if d.topic = m.topics[string(d.name)]; d.topic == nil {
		if len(m.topics) >= maxTopics && !fixed {
			e.fail(problem.New("%s gives the topic %s, but the table already has its limit of %d topics", d.from, d.name, maxTopics).
				WithFix("make the table's topic from something that has fewer values"))
			return nil
		}
		t := &topic{name: string(d.name)}
		if t.maxSize, t.refusal = m.env.Topics.Prepare(t.name); t.refusal != nil && !errors.Is(t.refusal, sink.ErrBadTopic) {
			return t.refusal
		}
		m.topics[t.name], d.topic = t, t
	}
	switch t := d.topic; {
	case t.refusal != nil:
		refused := problem.New("the broker refuses topic %s: %v", t.name, t.refusal).WithFix("change the table's topic")
		if fixed {
			return refused // the configuration is at fault, not the row
		}
		e.fail(refused)
	case size > t.maxSize:
		e.fail(problem.New("the record takes %d bytes, and topic %s accepts %d", size, t.name, t.maxSize).
			WithFix("raise the topic's max.message.bytes (without Kafka, the sink's max_message_bytes) and restart cdc, or write smaller events"))
	}
	return nil
}

var topicChars = regexp.MustCompile(`^[a-zA-Z0-9._-]*$`)

// CheckTopic fails for a name that events cannot go to. Its error completes a sentence whose subject is the name.
func CheckTopic(name string) error {
	switch {
	case name == "" || name == "." || name == "..":
		return errors.New("is no name")
	case len(name) > 249:
		return errors.New("is longer than 249 characters")
	case !topicChars.MatchString(name):
		return errors.New("has a character other than a-z, A-Z, 0-9, dot, underscore and hyphen")
	case strings.HasPrefix(name, "__"):
		return errors.New("starts with __, as Kafka's own topics do")
	case strings.HasSuffix(name, ".checkpoints"), strings.HasSuffix(name, ".dead-letters"):
		return errors.New("ends in .checkpoints or .dead-letters, as cdc's own topics do")
	case strings.HasSuffix(name, sdk.RetrySuffix):
		return errors.New("ends in " + sdk.RetrySuffix + ", as a consumer group's own topic does")
	}
	return nil
}

// CheckTopicTemplate finds a template that gives no topic which check accepts, whatever fills its braces.
func CheckTopicTemplate(text string, check func(name string) error) *problem.Problem {
	segments, err := parseTemplate(text)
	if err == nil {
		var sample strings.Builder
		for _, s := range segments {
			if s.isName {
				s.text = "x"
			}
			sample.WriteString(s.text)
		}
		err = check(sample.String())
	}
	if err != nil {
		return badTopic(text, err)
	}
	return nil
}

func badTopic(text string, err error) *problem.Problem {
	return problem.New("the topic %q %v", text, err).
		WithFix("write a name such as `topic: orders`, or a template such as `topic: \"{source_name}-{event_type}\"`")
}

// TopicMatcher returns a test for whether a source's table may publish to a topic.
func (o Options) TopicMatcher(sourceName string) func(topic string) bool {
	patterns := []string{topicPattern(o.normalized().Topic, sourceName)}
	for _, r := range o.Routes {
		patterns = append(patterns, topicPattern(r.Topic, sourceName))
	}
	matches := regexp.MustCompile("^(" + strings.Join(patterns, "|") + ")$").MatchString
	return func(topic string) bool { return CheckTopic(topic) == nil && matches(topic) }
}

func topicPattern(template, sourceName string) string {
	segments, _ := parseTemplate(template) // a template that is not valid matches nothing
	var pattern strings.Builder
	for _, s := range segments {
		switch {
		case !s.isName:
			pattern.WriteString(regexp.QuoteMeta(s.text))
		case s.text == "source_name":
			pattern.WriteString(regexp.QuoteMeta(sourceName))
		default:
			pattern.WriteString(".*")
		}
	}
	return pattern.String()
}
