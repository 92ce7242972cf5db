package transform

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A node is a parsed condition, or one of its operands.
type node struct {
	op       string // an operator, or one of the leaves below
	text     string // of a leaf, without its quotes
	children []*node
}

// The leaves.
const (
	nameLeaf   = "a name"
	textLeaf   = "text"
	numberLeaf = "a number"
	boolLeaf   = "true or false"
	nullLeaf   = "null"
	listLeaf   = "a list"
)

var comparisons = []string{"==", "!=", "<", "<=", ">", ">=", "in", "contains", "startsWith", "endsWith", "matches"}

// synonyms lets SQL's habits work too.
var synonyms = map[string]string{
	"=": "==", "<>": "!=", "and": "&&", "or": "||", "not": "!", "nil": "null",
	"in": "in", "contains": "contains", "startswith": "startsWith", "endswith": "endsWith", "matches": "matches",
	"true": "true", "false": "false", "null": "null",
}

var token = regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|` + "`[^`]+`" +
	`|-?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,9})?|[\pL_$@][\pL\pN_$@.-]*|&&|\|\||[=!<>]=|<>|[=!<>()\[\],])`)

const maxNesting = 100

// parseCondition returns nil for blank text.
func parseCondition(text string) (*node, error) {
	p := &parser{rest: text}
	if p.advance(); p.token == "" {
		return nil, p.err
	}
	n := p.chain("||", 0)
	if p.token != "" {
		p.fail("an operator")
	}
	return n, p.err
}

// A parser descends through a condition. After its first error it sees no more tokens.
type parser struct {
	token, rest string
	err         error
}

func (p *parser) advance() {
	p.rest = strings.TrimSpace(p.rest)
	p.token = token.FindString(p.rest)
	if p.token == "" && p.rest != "" {
		p.stop(fmt.Errorf("cannot read %.30q; a quote may be curly or not closed", p.rest))
	}
	p.rest = p.rest[len(p.token):]
	if usual, ok := synonyms[strings.ToLower(p.token)]; ok {
		p.token = usual
	}
}

func (p *parser) stop(err error) {
	if p.token, p.rest = "", ""; p.err == nil {
		p.err = err
	}
}

func (p *parser) fail(wanted string) {
	if p.token == "" {
		p.stop(fmt.Errorf("it ends where %s should come", wanted))
	} else {
		p.stop(fmt.Errorf("it has %.30s where %s should come", p.token, wanted))
	}
}

func (p *parser) skip(token string) bool {
	found := p.token == token
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(token string) {
	if !p.skip(token) {
		p.fail(token)
	}
}

// chain reads what is joined by || or, more tightly, by &&.
func (p *parser) chain(op string, depth int) *node {
	n := &node{op: op}
	for more := true; more; more = p.skip(op) {
		if op == "||" {
			n.children = append(n.children, p.chain("&&", depth))
		} else {
			n.children = append(n.children, p.test(depth))
		}
	}
	if len(n.children) == 1 {
		return n.children[0]
	}
	return n
}

func (p *parser) test(depth int) *node {
	switch {
	case depth > maxNesting:
		p.stop(fmt.Errorf("it is nested over %d deep", maxNesting))
		return nil
	case p.skip("!"):
		return &node{op: "!", children: []*node{p.test(depth + 1)}}
	case p.skip("("):
		defer p.expect(")")
		return p.chain("||", depth+1)
	}
	left, op := p.leaf(), p.token
	if !slices.Contains(comparisons, op) {
		return left
	}
	if p.advance(); op != "in" || !p.skip("[") {
		return &node{op: op, children: []*node{left, p.leaf()}}
	}
	list := &node{op: listLeaf}
	for more := true; more; more = p.skip(",") {
		list.children = append(list.children, p.leaf())
	}
	p.expect("]")
	return &node{op: op, children: []*node{left, list}}
}

func (p *parser) leaf() *node {
	n := &node{op: nameLeaf, text: p.token}
	switch t := p.token; {
	case t == "" || strings.ContainsAny(t[:1], "&|=!<>()[],"):
		p.fail("a name or a value")
	case t == "true" || t == "false":
		n.op = boolLeaf
	case t == "null":
		n.op = nullLeaf
	case t[0] == '-' || isDigit(t[0]):
		n.op = numberLeaf
	case t[0] == '`':
		n.text = t[1 : len(t)-1]
	case t[0] == '\'':
		n.op = textLeaf
		n.text, _ = parseConstant(t)
	case t[0] == '"':
		var err error
		n.op = textLeaf
		if n.text, err = strconv.Unquote(t); err != nil {
			p.stop(fmt.Errorf("%.30s has a line break or an unknown escape; between single quotes a backslash is itself", t))
		}
	}
	p.advance()
	return n
}
