package schema

import (
	"slices"
	"unicode/utf8"

	"github.com/cdc/cdc/internal/decimal"
	"github.com/cdc/cdc/internal/jsonscan"
)

// The functions here walk text that is known to be JSON. Each takes the index
// of a value, and returns the index after it, or refused.
const refused = -1

// maxDepth ends the walk of a schema that refers to itself without consuming anything.
const maxDepth = 200

func (r *rule) accepts(text []byte) bool { return r.value(text, jsonscan.Next(text, 0), 0) != refused }

func (r *rule) value(text []byte, at, depth int) (end int) {
	switch {
	case at >= len(text) || depth > maxDepth:
		return refused
	case r == anything:
		return jsonscan.Skip(text, at)
	case r.hard != nil:
		if end = jsonscan.Skip(text, at); validate(r.hard, text[at:end]) != nil {
			return refused
		}
		return end
	}
	for _, part := range r.allOf {
		if end = part.value(text, at, depth+1); end == refused {
			return refused
		}
	}
	if r.onlyRefers {
		return end
	}
	if r.anyOf != nil && !slices.ContainsFunc(r.anyOf, func(option *rule) bool { return option.value(text, at, depth+1) != refused }) {
		return refused
	}

	switch first := text[at]; {
	case first == '{' && r.types&objects != 0:
		return r.object(text, at, depth)
	case first == '[' && r.types&arrays != 0:
		return r.array(text, at, depth)
	case first == '"' && r.types&texts != 0:
		if end = jsonscan.SkipString(text, at); r.text == nil && !r.isEnum || r.acceptsString(text[at:end]) {
			return end
		}
	case first == 'n' && r.types&nulls != 0, (first == 't' || first == 'f') && r.types&booleans != 0:
		return jsonscan.SkipWord(text, at)
	case (first == '-' || '0' <= first && first <= '9') && r.types&integers != 0:
		if end = jsonscan.SkipWord(text, at); r.acceptsNumber(text[at:end]) {
			return end
		}
	}
	return refused
}

func (r *rule) object(text []byte, at, depth int) int {
	missing := r.required
	for at = jsonscan.Next(text, at+1); at < len(text) && text[at] == '"'; at = jsonscan.Next(text, at) {
		end := jsonscan.SkipString(text, at)
		of := r.others
		if m := r.member(text[at:end]); m != nil {
			of, missing = m.rule, missing&^m.bit
		}
		if at = of.value(text, jsonscan.Next(text, end), depth+1); at == refused {
			return refused
		}
	}
	if missing != 0 {
		return refused
	}
	return at + 1
}

func (r *rule) member(quoted []byte) *member {
	if len(quoted) > 2 {
		name := quoted[1 : len(quoted)-1]
		if m := r.usual[slotOf(name)]; m != nil && m.name == string(name) {
			return m
		}
	}
	return r.members[string(jsonscan.Unquote(quoted))]
}

func (r *rule) array(text []byte, at, depth int) int {
	count := 0
	for at = jsonscan.Next(text, at+1); at < len(text) && text[at] != ']'; at = jsonscan.Next(text, at) {
		if count, at = count+1, r.items.value(text, at, depth+1); at == refused {
			return refused
		}
	}
	if count < r.minItems || r.maxItems >= 0 && count > r.maxItems {
		return refused
	}
	return at + 1
}

func (r *rule) acceptsString(quoted []byte) bool {
	content, s := jsonscan.Unquote(quoted), r.text
	if r.isEnum && !slices.ContainsFunc(r.texts, func(allowed string) bool { return allowed == string(content) }) {
		return false
	}
	return s == nil ||
		(s.MinLength == nil || utf8.RuneCount(content) >= *s.MinLength) &&
			(s.MaxLength == nil || utf8.RuneCount(content) <= *s.MaxLength) &&
			(s.Pattern == nil || s.Pattern.MatchString(string(content))) &&
			(s.Format == nil || s.Format.Validate(string(content)) == nil)
}

func (r *rule) acceptsNumber(text []byte) bool {
	anyNumber := r.types&fractions != 0
	if r.bounds == nil && (anyNumber || !slices.ContainsFunc(text, func(b byte) bool { return b == '.' || b > '9' })) {
		return true
	}
	n, ok := decimal.Parse(text)
	for i := range r.bounds {
		ok = ok && r.bounds[i].met[n.Compare(&r.bounds[i].Number)+1]
	}
	return ok && (anyNumber || n.IsInteger())
}
