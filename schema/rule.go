package schema

import (
	"encoding/json"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/cdc/cdc/internal/decimal"
)

// A rule is a schema in a form that can be held against JSON text in one pass.
// The library needs a tree of Go values, which costs ten times the rest of the
// relay's work. A rule only ever says that a payload is valid: when it does not
// accept one, the library judges it and gives the reason.
type rule struct {
	// hard is set for a schema with a keyword that a rule lacks. The library gets just its part of the text.
	hard *jsonschema.Schema

	types        typeSet
	allOf, anyOf []*rule
	onlyRefers   bool // whether allOf is all that it asks, so that the text needs no second pass

	members  map[string]*member
	usual    *[64]*member // most of them again, by slotOf their names: a map's lookups took half the time
	required uint64       // a bit for each member that is
	others   *rule

	items              *rule
	minItems, maxItems int

	text   *jsonschema.Schema // if strings are restricted: for its lengths, pattern and format
	texts  []string           // of an enum or a const; any other kind of value in one is left to the library
	isEnum bool

	bounds []bound
}

type member struct {
	*rule
	name string
	bit  uint64
}

func slotOf(name []byte) int {
	return (len(name)*11 + int(name[0])*5 + int(name[len(name)-1])) % 64
}

// A bound is met when a number's order against it, plus one, is an index that is true.
type bound struct {
	decimal.Number
	met [3]bool
}

type typeSet uint8

const (
	nulls typeSet = 1 << iota
	booleans
	integers
	fractions
	texts
	arrays
	objects
	everything = 1<<iota - 1
)

var typeSets = map[string]typeSet{
	"null": nulls, "boolean": booleans, "integer": integers, "number": integers | fractions, "string": texts, "array": arrays, "object": objects,
}

func typesOf(s *jsonschema.Schema) (set typeSet) {
	switch {
	case s.Bool != nil && !*s.Bool:
		return 0
	case s.Types == nil:
		return everything
	}
	for _, name := range s.Types.ToStrings() {
		set |= typeSets[name]
	}
	return set
}

// anything is the rule of what a schema leaves open.
var anything = &rule{types: everything}

// rules makes each schema's rule once, as schemas may refer to each other.
type rules map[*jsonschema.Schema]*rule

func (made rules) of(s *jsonschema.Schema) *rule {
	if s == nil {
		return anything
	}
	if r := made[s]; r != nil {
		return r
	}
	r := &rule{types: typesOf(s), maxItems: -1}
	made[s] = r
	if isHard(s) || !r.setBounds(s) || !r.setTexts(s) {
		*r = rule{hard: s}
		return r
	}
	for _, part := range conjuncts(s) {
		r.allOf = append(r.allOf, made.of(part))
	}
	for _, option := range s.AnyOf {
		r.anyOf = append(r.anyOf, made.of(option))
	}
	made.setMembers(r, s)
	if r.items = made.of(itemsOf(s)); s.MinItems != nil {
		r.minItems = *s.MinItems
	}
	if s.MaxItems != nil {
		r.maxItems = *s.MaxItems
	}
	r.onlyRefers = r.allOf != nil && r.anyOf == nil && r.types == everything && len(r.members) == 0 && r.others == anything &&
		r.items == anything && r.minItems == 0 && r.maxItems < 0 && r.text == nil && !r.isEnum && r.bounds == nil
	return r
}

// conjuncts returns the other schemas that a value of s must satisfy.
func conjuncts(s *jsonschema.Schema) []*jsonschema.Schema {
	if s.Ref == nil {
		return s.AllOf
	}
	return append(slices.Clip(s.AllOf), s.Ref)
}

func itemsOf(s *jsonschema.Schema) *jsonschema.Schema {
	if items, ok := s.Items.(*jsonschema.Schema); ok {
		return items
	}
	return s.Items2020
}

func isHard(s *jsonschema.Schema) bool {
	_, isTuple := s.Items.([]*jsonschema.Schema)
	return s.Not != nil || s.OneOf != nil || s.If != nil || s.Extensions != nil ||
		s.MinProperties != nil || s.MaxProperties != nil || s.PropertyNames != nil || s.PatternProperties != nil || len(s.Required) > 64 ||
		s.Dependencies != nil || s.DependentRequired != nil || s.DependentSchemas != nil || s.UnevaluatedProperties != nil ||
		isTuple || s.PrefixItems != nil || s.AdditionalItems != nil || s.UniqueItems || s.Contains != nil || s.UnevaluatedItems != nil ||
		s.ContentEncoding != nil || s.ContentMediaType != nil || s.MultipleOf != nil
}

func (made rules) setMembers(r *rule, s *jsonschema.Schema) {
	r.others, r.members, r.usual = made.of(othersOf(s)), map[string]*member{}, &noMembers
	if s.AdditionalProperties == false {
		r.others = &rule{}
	}
	for name, property := range s.Properties {
		r.members[name] = &member{rule: made.of(property), name: name}
	}
	for i, name := range s.Required {
		if r.members[name] == nil {
			r.members[name] = &member{rule: r.others, name: name}
		}
		r.members[name].bit |= 1 << i
		r.required |= 1 << i
	}
	if len(r.members) > 0 {
		r.usual = new([64]*member)
	}
	for name, m := range r.members {
		if name != "" && !strings.Contains(name, `\`) { // so that text which equals it has no escape
			r.usual[slotOf([]byte(name))] = m
		}
	}
}

var noMembers [64]*member

func (r *rule) setBounds(s *jsonschema.Schema) (ok bool) {
	for limit, met := range map[*big.Rat][3]bool{
		s.Minimum: {false, true, true}, s.ExclusiveMinimum: {false, false, true},
		s.Maximum: {true, true, false}, s.ExclusiveMaximum: {true, false, false},
	} {
		if limit == nil {
			continue
		}
		digits, exact := limit.FloatPrec()
		n, isNumber := decimal.Parse([]byte(limit.FloatString(digits)))
		if r.bounds = append(r.bounds, bound{n, met}); !exact || !isNumber {
			return false
		}
	}
	return true
}

func (r *rule) setTexts(s *jsonschema.Schema) (ok bool) {
	if s.MinLength != nil || s.MaxLength != nil || s.Pattern != nil || s.Format != nil {
		r.text = s
	}
	values, restricted := valuesOf(s)
	if r.isEnum = restricted; !restricted {
		return true
	}
	allowed := typeSet(0)
	for _, v := range values {
		switch v := v.(type) {
		case string:
			allowed, r.texts = allowed|texts, append(r.texts, v)
		case nil:
			allowed |= nulls
		case json.Number, bool, []any, map[string]any:
			return false
		}
	}
	r.types &= allowed
	return s.Const == nil || s.Enum == nil
}

// valuesOf returns the only values that s allows, if it lists them.
func valuesOf(s *jsonschema.Schema) (values []any, restricted bool) {
	switch {
	case s.Const != nil:
		return []any{*s.Const}, true
	case s.Enum != nil:
		return s.Enum.Values, true
	}
	return nil, false
}
