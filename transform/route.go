package transform

import (
	"slices"

	"github.com/cdc/cdc/internal/problem"
)

// A route is a bound Route. The first of a mapping is the table's own topic.
type route struct {
	when  condition // nil for every event
	topic expr      // nil for none; a literal if it does not depend on the row
	tags  []string
}

func (b *binder) bindRoute(r Route) route {
	bound := route{when: b.bindCondition(r.When), tags: r.Tags}
	if r.Topic != "" {
		bound.topic = b.bindTopic(r.Topic)
	}
	return bound
}

func (b *binder) bindTopic(text string) expr {
	if CheckTopicTemplate(text, CheckTopic) != nil {
		return nil
	}
	t := b.bindTemplate(setting{"topic", text}, text)
	var fixed literal
	for _, term := range t.terms {
		l, ok := term.(literal)
		if !ok {
			return t
		}
		fixed = append(fixed, l...)
	}
	if err := CheckTopic(string(fixed)); err != nil {
		b.report(badTopic(string(fixed), err))
	}
	return fixed
}

// A destination is a topic that an event goes to.
type destination struct {
	from  expr
	name  []byte
	topic *topic // once it is prepared
}

// route finds e's topics and further tags. A route sees the tags of those before it.
func (m *Mapping) route(e *event) {
	for _, r := range m.routes {
		if r.when != nil && !r.when(e) {
			continue
		}
		for _, tag := range r.tags {
			e.addTag(tag)
		}
		if r.topic == nil {
			continue
		}
		name := r.topic.eval(e).data
		if name == nil {
			e.fail(problem.New("there is no topic: a value in %s is NULL", r.topic).
				WithFix("give it a value in every row, or change the table's topic"))
		}
		if !slices.ContainsFunc(e.destinations, func(d destination) bool { return string(d.name) == string(name) }) {
			e.destinations = append(e.destinations, destination{from: r.topic, name: name})
		}
	}
}

// FixedTopics returns the topics that do not depend on a row's values.
func (m *Mapping) FixedTopics() (topics []string) {
	for _, r := range m.routes {
		if name, fixed := r.topic.(literal); fixed {
			topics = append(topics, string(name))
		}
	}
	return topics
}
