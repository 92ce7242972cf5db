package transform

import (
	"bytes"
	"strconv"

	"github.com/cdc/cdc/internal/decimal"
	"github.com/cdc/cdc/source"
)

// A valueType says how a condition compares a value.
type valueType string

const (
	absent    valueType = "null"
	textual   valueType = "text"
	numeric   valueType = "a number"
	truth     valueType = "true or false" // spelled 1 or 0
	moment    valueType = "a time"        // spelled so that it sorts
	tagList   valueType = "a list of tags"
	composite valueType = "an array or an object"
	anyType   valueType = "JSON" // known only from the row
)

// A typed is a value within a condition.
type typed struct {
	typ  valueType
	data []byte
}

func (x typed) compare(y typed) (order int, comparable bool) {
	switch {
	case x.typ != y.typ || x.typ == absent || x.typ == composite:
		return 0, false
	case x.typ == numeric:
		n, isNumber := decimal.Parse(x.data)
		m, isOtherNumber := decimal.Parse(y.data)
		return n.Compare(&m), isNumber && isOtherNumber
	}
	return bytes.Compare(x.data, y.data), true
}

// An operand is one side of a comparison.
type operand struct {
	name string
	leaf string
	typ  valueType
	get  func(*event) typed
}

func constant(name, leaf string, value typed) operand {
	return operand{name, leaf, value.typ, func(*event) typed { return value }}
}

var truths = map[bool]typed{true: {truth, []byte("1")}, false: {truth, []byte("0")}}

func (b *conditionBinder) bindOperand(n *node) operand {
	switch n.op {
	case textLeaf:
		return constant(strconv.Quote(n.text), n.op, typed{textual, []byte(n.text)})
	case numberLeaf:
		return constant(n.text, n.op, typed{numeric, []byte(n.text)})
	case boolLeaf:
		return constant(n.text, n.op, truths[n.text == "true"])
	case nullLeaf:
		return constant(n.text, n.op, typed{typ: absent})
	}
	x := b.bindName(b.setting, n.text)
	typ := b.typeOf(x)
	return operand{n.text, n.op, typ, func(e *event) typed {
		switch v := x.eval(e); {
		case len(v.data) == 0 && (v.data == nil || typ != textual):
			return typed{typ: absent}
		case typ == anyType:
			return e.typedJSON(x, v.data)
		case typ == moment:
			return b.m.typedTime(e, v)
		case typ == truth:
			return truths[v.data[0] == 't']
		case v.kind == source.Binary:
			return typed{typ, e.spell(x, v)}
		default:
			return typed{typ, v.data}
		}
	}}
}

func (b *conditionBinder) typeOf(x expr) valueType {
	f, isField := x.(*field)
	p, isPart := x.(part)
	switch {
	case x == nil, isField && (f.path != "" || f.kind == source.JSON):
		return anyType
	case isPart && p == tags:
		return tagList
	case isPart && p == timestamp:
		return moment
	case !isField:
		return textual
	case f.kind == source.WallTime && b.m.zone == nil:
		b.problems = append(b.problems, b.m.unknownZone(f))
		return moment
	case f.kind.IsTime():
		return moment
	case f.kind.IsNumeric():
		return numeric
	case f.kind == source.Bool:
		return truth
	}
	return textual
}

func (e *event) typedJSON(x expr, data []byte) typed {
	switch data = bytes.TrimSpace(data); data[0] {
	case 'n':
		return typed{typ: absent}
	case 't', 'f':
		return truths[data[0] == 't']
	case '{', '[':
		return typed{composite, data}
	case '"':
		return typed{textual, e.spell(x, value{source.JSON, data})}
	}
	return typed{numeric, data}
}

// typedTime gives absent for what is no time.
func (m *Mapping) typedTime(e *event, v value) typed {
	t, zoned, ok := parseTime(v.data)
	if !zoned && v.kind == source.WallTime {
		if ok = ok && m.zone != nil; ok {
			t = inZone(t, m.zone)
		}
	}
	if !ok {
		return typed{typ: absent}
	}
	start := len(e.buf)
	e.buf = t.UTC().AppendFormat(e.buf, "20060102150405.000000000")
	return typed{moment, e.buf[start:]}
}
