package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A shape is all the schemas that one value must satisfy, with references and allOf written out.
type shape []*jsonschema.Schema

func shapeOf(schemas ...*jsonschema.Schema) (all shape) {
	for len(schemas) > 0 {
		s := schemas[0]
		if schemas = schemas[1:]; s != nil && !slices.Contains(all, s) {
			all, schemas = append(all, s), slices.Concat(schemas, conjuncts(s))
		}
	}
	return all
}

// A breach is a way in which the new version allows what the old one did not.
type breach struct{ field, change string }

// A comparison knows which pairs of shapes it is in the middle of, as schemas may be recursive.
type comparison map[string]bool

func (c comparison) breaks(old, now shape, field string) (breaches []breach) {
	pair := old.id() + now.id()
	if c[pair] || len(old) == 0 || now.types() == 0 {
		return nil
	}
	c[pair] = true
	defer delete(c, pair)

	// Each of the new options must fit one of the old.
	if options := now.options(); options != nil {
		for _, option := range options {
			breaches = append(breaches, c.breaks(old, option, field)...)
		}
		return breaches
	}
	for i, option := range old.options() {
		if found := c.breaks(option, now, field); i == 0 || len(found) < len(breaches) {
			breaches = found
		}
	}
	if old.options() != nil {
		return breaches
	}

	for _, change := range loosened(old, now) {
		breaches = append(breaches, breach{field, change})
	}
	shared := old.types() & now.types()
	if _, listed := now.values(); listed {
		shared = 0 // loosened has tried each value
	}
	if shared&objects != 0 {
		breaches = append(breaches, c.memberBreaks(old, now, field)...)
	}
	if shared&arrays != 0 {
		breaches = append(breaches, c.breaks(old.within(itemsOf), now.within(itemsOf), field+"[]")...)
	}
	return breaches
}

func (c comparison) memberBreaks(old, now shape, field string) (breaches []breach) {
	for _, name := range slices.Concat(old, now).names() {
		property := func(s *jsonschema.Schema) *jsonschema.Schema { return s.Properties[name] }
		was, is := old.within(property), now.within(property)
		switch at := field + "." + name; {
		case old.requires(name) && !now.requires(name) && len(is) == 0:
			breaches = append(breaches, breach{at, "it was required, and is gone"})
		case old.requires(name) && !now.requires(name):
			breaches = append(breaches, breach{at, "it is no longer required"})
		case len(is) == 0: // consumers already do without it
		case len(was) == 0 && old.closed():
			breaches = append(breaches, breach{at, "it is new, and the old version allows no other fields"})
		case len(was) == 0:
			breaches = append(breaches, c.breaks(old.within(othersOf), is, at)...)
		default:
			breaches = append(breaches, c.breaks(was, is, at)...)
		}
	}
	if old.closed() && !now.closed() {
		breaches = append(breaches, breach{field, "it may now have other fields"})
	} else if !now.closed() {
		breaches = append(breaches, c.breaks(old.within(othersOf), now.within(othersOf), field+".*")...)
	}
	return breaches
}

func othersOf(s *jsonschema.Schema) *jsonschema.Schema {
	others, _ := s.AdditionalProperties.(*jsonschema.Schema)
	return others
}

func (s shape) id() (id string) {
	for _, part := range s {
		id += fmt.Sprint(part.Location, len(part.AnyOf), len(part.OneOf), " ")
	}
	return id + "|"
}

// options takes s apart at its first anyOf or oneOf, if it has one.
func (s shape) options() (options []shape) {
	for i, part := range s {
		rest := *part
		list := part.AnyOf
		if rest.AnyOf = nil; list == nil {
			list, rest.OneOf = part.OneOf, nil
		}
		for _, option := range list {
			chosen := slices.DeleteFunc(shapeOf(option), func(o *jsonschema.Schema) bool {
				return slices.ContainsFunc(s, func(known *jsonschema.Schema) bool { return known.Location == o.Location })
			})
			options = append(options, slices.Concat(s[:i], shape{&rest}, s[i+1:], chosen))
		}
		if options != nil {
			break
		}
	}
	return options
}

func (s shape) within(pick func(*jsonschema.Schema) *jsonschema.Schema) shape {
	var picked []*jsonschema.Schema
	for _, part := range s {
		picked = append(picked, pick(part))
	}
	return shapeOf(picked...)
}

func (s shape) names() (names []string) {
	for _, part := range s {
		names = slices.AppendSeq(append(names, part.Required...), maps.Keys(part.Properties))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s shape) requires(name string) bool {
	return slices.ContainsFunc(s, func(part *jsonschema.Schema) bool { return slices.Contains(part.Required, name) })
}

func (s shape) closed() bool {
	return slices.ContainsFunc(s, func(part *jsonschema.Schema) bool {
		return part.AdditionalProperties == false || part.UnevaluatedProperties != nil && typesOf(part.UnevaluatedProperties) == 0
	})
}

func (s shape) types() typeSet {
	set := typeSet(everything)
	for _, part := range s {
		set &= typesOf(part)
	}
	return set
}

func (set typeSet) String() string {
	var names []string
	for name, types := range typeSets {
		if set&types == types && (name != "integer" || set&fractions == 0) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " or ")
}

func (s shape) values() (values []any, restricted bool) {
	for _, part := range s {
		if values, restricted = valuesOf(part); restricted {
			break
		}
	}
	return values, restricted
}

// loosened names what the old shape demanded of the value itself, and the new one does not.
func loosened(old, now shape) (changes []string) {
	if values, restricted := now.values(); restricted {
		for _, value := range values {
			if slices.ContainsFunc(old, func(s *jsonschema.Schema) bool { return s.Validate(value) != nil }) {
				spelled, _ := json.Marshal(value) // it came from JSON
				changes = append(changes, fmt.Sprintf("it may now be %s", spelled))
			}
		}
		return changes
	}
	if now.types()&^old.types() != 0 {
		return []string{fmt.Sprintf("its type was %v, and is now %v", old.types(), now.types())}
	}
	if _, restricted := old.values(); restricted {
		changes = append(changes, "it is no longer one of a list of values")
	}
	for _, k := range keywords {
		for _, was := range old {
			kept := func(is *jsonschema.Schema) bool { return k.keeps(was, is) }
			if k.about&now.types() != 0 && !slices.ContainsFunc(append(slices.Clip(now), &jsonschema.Schema{}), kept) {
				changes = append(changes, "its "+k.name+" is looser, another or gone")
			}
		}
	}
	return changes
}

// keywords say whether a schema is at least as strict as another in one respect.
var keywords = []struct {
	name  string
	about typeSet
	keeps func(was, is *jsonschema.Schema) bool
}{
	{"minimum", integers, func(was, is *jsonschema.Schema) bool {
		return within(1, was.Minimum, is.Minimum, is.ExclusiveMinimum) && withinOpen(1, was.ExclusiveMinimum, is.Minimum, is.ExclusiveMinimum)
	}},
	{"maximum", integers, func(was, is *jsonschema.Schema) bool {
		return within(-1, was.Maximum, is.Maximum, is.ExclusiveMaximum) && withinOpen(-1, was.ExclusiveMaximum, is.Maximum, is.ExclusiveMaximum)
	}},
	{"multipleOf", integers, func(was, is *jsonschema.Schema) bool {
		return was.MultipleOf == nil || is.MultipleOf != nil && new(big.Rat).Quo(is.MultipleOf, was.MultipleOf).IsInt()
	}},
	{"minLength", texts, func(was, is *jsonschema.Schema) bool { return within(1, rat(was.MinLength), rat(is.MinLength)) }},
	{"maxLength", texts, func(was, is *jsonschema.Schema) bool { return within(-1, rat(was.MaxLength), rat(is.MaxLength)) }},
	{"pattern", texts, func(was, is *jsonschema.Schema) bool {
		return was.Pattern == nil || is.Pattern != nil && is.Pattern.String() == was.Pattern.String()
	}},
	{"format", texts, func(was, is *jsonschema.Schema) bool {
		return was.Format == nil || is.Format != nil && is.Format.Name == was.Format.Name
	}},
	{"minItems", arrays, func(was, is *jsonschema.Schema) bool { return within(1, rat(was.MinItems), rat(is.MinItems)) }},
	{"maxItems", arrays, func(was, is *jsonschema.Schema) bool { return within(-1, rat(was.MaxItems), rat(is.MaxItems)) }},
	{"uniqueItems", arrays, func(was, is *jsonschema.Schema) bool { return !was.UniqueItems || is.UniqueItems }},
}

// within reports whether one of the new limits is level with the old or lies inward of it, which is upward for 1.
func within(inward int, old *big.Rat, limits ...*big.Rat) bool {
	return old == nil || slices.ContainsFunc(limits, func(limit *big.Rat) bool { return limit != nil && limit.Cmp(old) != -inward })
}

// withinOpen is within for an old limit that is exclusive.
func withinOpen(inward int, old, inclusive, exclusive *big.Rat) bool {
	return within(inward, old, exclusive) || inclusive != nil && inclusive.Cmp(old) == inward
}

func rat(n *int) *big.Rat {
	if n == nil {
		return nil
	}
	return big.NewRat(int64(*n), 1)
}
