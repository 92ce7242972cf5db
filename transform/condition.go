package transform

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// A condition tests an event. A comparison with what is missing or NULL is false, whichever its operator.
type condition func(*event) bool

// bindCondition returns nil for no condition.
func (b *binder) bindCondition(text string) condition {
	parsed, err := parseCondition(text)
	if parsed == nil || err != nil {
		return nil
	}
	return (&conditionBinder{b, setting{"when", text}}).bind(parsed)
}

type conditionBinder struct {
	*binder
	setting
}

func (b *conditionBinder) misfit(fix, format string, args ...any) {
	p := problem.New(format, args...).WithFix("%s", fix)
	p.Cause = "in `when: " + b.value + "`, " + p.Cause
	b.report(p)
}

func (b *conditionBinder) bind(n *node) condition {
	switch n.op {
	case "||", "&&", "!":
		var all []condition
		for _, child := range n.children {
			all = append(all, b.bind(child))
		}
		return join(n.op, all)
	case "in":
		return b.bindMembership(n.children[0], n.children[1])
	case "contains", "startsWith", "endsWith", "matches":
		return b.bindSearch(n.op, n.children[0], n.children[1])
	}
	if slices.Contains(comparisons, n.op) {
		return b.bindComparison(n.op, n.children[0], n.children[1])
	}
	return b.bindComparison("==", n, &node{op: boolLeaf, text: "true"})
}

func join(op string, all []condition) condition {
	if op == "!" {
		return func(e *event) bool { return !all[0](e) }
	}
	decisive := op == "||"
	return func(e *event) bool {
		for _, c := range all {
			if c(e) == decisive {
				return decisive
			}
		}
		return !decisive
	}
}

// orders gives each operator's verdict when the left is less, equal and greater.
var orders = map[string][3]bool{
	"==": {false, true, false}, "!=": {true, false, true},
	"<": {true, false, false}, "<=": {true, true, false}, ">": {false, false, true}, ">=": {false, true, true},
}

func (b *conditionBinder) bindComparison(op string, left, right *node) condition {
	l, r := b.bindOperand(left), b.bindOperand(right)
	isEquality := op == "==" || op == "!="
	if l.typ == absent || r.typ == absent {
		if !isEquality {
			b.misfit("use == null or != null", "null has no order")
		}
		return func(e *event) bool { return (l.get(e).typ == absent && r.get(e).typ == absent) == (op == "==") }
	}
	l, r = b.adapt(l, r), b.adapt(r, l)
	switch {
	case l.typ == tagList || r.typ == tagList:
		b.misfit(`write "TAG" in tags`, "tags are a list")
	case l.typ != r.typ && l.typ != anyType && r.typ != anyType:
		b.misfit("put quotes around text and times, and none around numbers", "%s is %s, and %s is %s", l.name, l.typ, r.name, r.typ)
	}
	verdicts := orders[op]
	return func(e *event) bool {
		x, y := l.get(e), r.get(e)
		if order, comparable := x.compare(y); comparable {
			return verdicts[order+1]
		}
		return op == "!=" && x.typ != absent && y.typ != absent
	}
}

func (b *conditionBinder) bindMembership(item, list *node) condition {
	if list.op == listLeaf {
		var all []condition
		for _, candidate := range list.children {
			all = append(all, b.bindComparison("==", item, candidate))
		}
		return join("||", all)
	}
	return b.bindElement(b.bindOperand(item), b.bindOperand(list))
}

func (b *conditionBinder) bindElement(item, list operand) condition {
	if list.typ != tagList && list.typ != anyType {
		b.misfit(`write a list such as ["a", "b"], tags, or a path to an array`, "%s is %s, and not a list", list.name, list.typ)
	}
	return func(e *event) bool {
		wanted, all := item.get(e), list.get(e)
		if all.typ == tagList {
			return wanted.typ == textual && hasTag(all.data, string(wanted.data))
		}
		if all.typ != composite || all.data[0] != '[' {
			return false
		}
		for element := range gjson.ParseBytes(all.data).Values() {
			if order, comparable := wanted.compare(e.typedJSON(literal(list.name), []byte(element.Raw))); comparable && order == 0 {
				return true
			}
		}
		return false
	}
}

func (b *conditionBinder) bindSearch(op string, left, right *node) condition {
	l, r := b.bindOperand(left), b.bindOperand(right)
	if op == "contains" && l.typ == tagList {
		return b.bindElement(r, l)
	}
	for _, o := range []operand{l, r} {
		if o.typ != textual && o.typ != anyType {
			b.misfit("use it on text", "%s is %s, which %s does not take", o.name, o.typ, op)
		}
	}
	found := map[string]func(text, part []byte) bool{"contains": bytes.Contains, "startsWith": bytes.HasPrefix, "endsWith": bytes.HasSuffix}[op]
	if op == "matches" {
		pattern, err := regexp.Compile(right.text)
		if err != nil || right.op != textLeaf {
			b.misfit(`write one in RE2's syntax, between single quotes`, "%s is no regular expression", r.name)
		}
		found = func(text, _ []byte) bool { return pattern.Match(text) }
	}
	return func(e *event) bool {
		x, y := l.get(e), r.get(e)
		return x.typ == textual && y.typ == textual && found(x.data, y.data)
	}
}

// adapt returns a value as the type of what it is compared with: text as a
// time, and true or false as the integers that MySQL has for them.
func (b *conditionBinder) adapt(o, other operand) operand {
	switch {
	case o.leaf == boolLeaf && other.typ == numeric:
		return constant(o.name, numberLeaf, typed{numeric, o.get(nil).data})
	case o.leaf == textLeaf && other.typ == moment:
		e := &event{buf: []byte{}}
		at := b.m.typedTime(e, value{source.WallTime, o.get(nil).data})
		if at.typ == absent {
			b.misfit(`write one such as "2027-03-15T10:30:00Z"`, "%s is not a time, or lacks the zone that time_zone would give", o.name)
		}
		return constant(o.name, textLeaf, typed{moment, at.data})
	}
	return o
}
