// Package jsonscan moves about in text that is known to be JSON, without checking it
// again or allocating. Its functions take an index, and return the one after what they pass.
package jsonscan

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math/bits"
	"strconv"
)

// Find returns the value at a path of member names and array indexes, or nil. Of a repeated name the first counts.
func Find(text []byte, path []string) []byte {
	at := Next(text, 0)
	for _, step := range path {
		switch {
		case at >= len(text):
			return nil
		case text[at] == '{':
			at = member(text, at, step)
		case text[at] == '[':
			at = element(text, at, step)
		default:
			return nil
		}
	}
	if at >= len(text) {
		return nil
	}
	return text[at:Skip(text, at)]
}

func member(text []byte, at int, name string) int {
	for at = Next(text, at+1); at < len(text) && text[at] == '"'; at = Next(text, Skip(text, at)) {
		end := SkipString(text, at)
		found := end-at-2 >= len(name) && string(Unquote(text[at:end])) == name // an escape is longer than what it stands for
		if at = Next(text, end); found {
			return at
		}
	}
	return len(text)
}

func element(text []byte, at int, index string) int {
	before, err := strconv.ParseUint(index, 10, 64)
	for at = Next(text, at+1); err == nil && at < len(text) && text[at] != ']'; at = Next(text, Skip(text, at)) {
		if before == 0 {
			return at
		}
		before--
	}
	return len(text)
}

// Unquote returns a string's text. It reads escapes as encoding/json does.
func Unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 && len(quoted) >= 2 {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // it is JSON
	return []byte(text)
}

// Next passes white space, commas and colons.
func Next(text []byte, at int) int {
	for at < len(text) && (text[at] <= ' ' || text[at] == ',' || text[at] == ':') {
		at++
	}
	return at
}

// Skip passes any value.
func Skip(text []byte, at int) int {
	switch {
	case at >= len(text):
		return len(text)
	case text[at] == '"':
		return SkipString(text, at)
	case nesting[text[at]] <= 0:
		return SkipWord(text, at)
	}
	for open := 0; at < len(text); {
		if c := text[at]; c == '"' {
			at = SkipString(text, at)
		} else if at, open = at+1, open+int(nesting[c]); open == 0 {
			return at
		}
	}
	return len(text)
}

var nesting = [256]int8{'{': 1, '[': 1, '}': -1, ']': -1}

// SkipString passes a string.
func SkipString(text []byte, at int) int {
	for at++; at < len(text); at++ {
		at += plainBytes(text[at:])
		switch text[at] {
		case '"':
			return at + 1
		case '\\':
			at++
		}
	}
	return len(text)
}

// plainBytes counts, eight at a time, those before a quote or a backslash. It may stop early, and always leaves one.
func plainBytes(text []byte) (n int) {
	const ones = 0x0101010101010101
	for ; len(text)-n > 8; n += 8 {
		word := binary.LittleEndian.Uint64(text[n:])
		quotes, slashes := word^(ones*'"'), word^(ones*'\\')
		if zeros := ((quotes-ones)&^quotes | (slashes-ones)&^slashes) & (ones << 7); zeros != 0 {
			return n + bits.TrailingZeros64(zeros)/8
		}
	}
	return n
}

// SkipWord passes a number, true, false or null.
func SkipWord(text []byte, at int) int {
	for at++; at < len(text) && text[at] > ' ' && text[at] != ',' && text[at] != '}' && text[at] != ']'; {
		at++
	}
	return at
}
