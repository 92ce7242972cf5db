package transform

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A segment is a stretch of a template: plain text, or what is between two braces.
type segment struct {
	text    string
	isName  bool
	filters []filter
}

func isTemplate(s string) bool { return strings.ContainsAny(s, "{}") }

// parseTemplate's error completes a sentence whose subject is the template.
func parseTemplate(s string) ([]segment, error) {
	var segments []segment
	var text strings.Builder
	flush := func() {
		if text.Len() > 0 {
			segments = append(segments, segment{text: text.String()})
			text.Reset()
		}
	}
	for s != "" {
		switch {
		case strings.HasPrefix(s, "{{"), strings.HasPrefix(s, "}}"):
			text.WriteByte(s[0])
			s = s[2:]
		case s[0] == '}':
			return nil, errors.New("has a } that closes nothing")
		case s[0] == '{':
			inside, rest, closed := strings.Cut(s[1:], "}")
			if !closed || strings.Contains(inside, "{") {
				return nil, errors.New("has a { that is not closed")
			}
			named, err := parseBraces(inside)
			if err != nil {
				return nil, err
			}
			flush()
			segments, s = append(segments, named), rest
		default:
			text.WriteByte(s[0])
			s = s[1:]
		}
	}
	flush()
	return segments, nil
}

func parseBraces(inside string) (segment, error) {
	words := strings.Split(inside, "|")
	s := segment{text: strings.TrimSpace(words[0]), isName: true}
	if s.text == "" {
		return s, errors.New("has empty braces")
	}
	for _, word := range words[1:] {
		f, ok := parseFilter(strings.TrimSpace(word))
		if !ok {
			return s, fmt.Errorf("has the filter %q, which is none of %s", word, filterNames)
		}
		s.filters = append(s.filters, f)
	}
	return s, nil
}

// firstOption matches up to a ?? that is not within a constant.
var firstOption = regexp.MustCompile(`(?s)^\s*('(?:[^']|'')*'|.*?)\s*(?:\?\?(.*)|)$`)

// splitOptions takes a setting such as "a ?? 'b'" apart.
func splitOptions(setting string) (options []string) {
	for {
		at := firstOption.FindStringSubmatchIndex(setting)
		if options = append(options, setting[at[2]:at[3]]); at[4] < 0 {
			return options
		}
		setting = setting[at[4]:]
	}
}

// parseConstant reads text between single quotes, within which two stand for one.
func parseConstant(s string) (text string, ok bool) {
	if len(s) < 2 || s[0] != '\'' || s[len(s)-1] != '\'' {
		return "", false
	}
	return strings.ReplaceAll(s[1:len(s)-1], "''", "'"), true
}

// Constant returns the setting that gives text for every row.
func Constant(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Column returns the name that means a column, even where a part of the event has the same.
func Column(name string) string {
	if _, isPart := namedPart(name); isPart || name == "source_name" {
		name = "row." + name
	}
	return name
}

// Verbatim returns the stretch of a template that stands for text itself.
func Verbatim(text string) string { return strings.NewReplacer("{", "{{", "}", "}}").Replace(text) }
