package config

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/textfile"
)

// A resolver replaces aliases and merge keys with what they stand for. The
// library does that only on the way to Go values, which have no lines.
type resolver struct {
	report  *report
	lines   []string
	sizes   map[*yaml.Node]int // of finished nodes: about their bytes with every alias written out
	aliased int                // the sum of the sizes that aliases stand for
}

// resolve returns root without aliases and merge keys, or nil after reporting why it cannot.
func resolve(root *yaml.Node, lines []string, r *report) *yaml.Node {
	res := resolver{report: r, lines: lines, sizes: map[*yaml.Node]int{}}
	root = res.walk(root)
	if len(r.problems) > 0 {
		return nil
	}
	return root
}

// walk returns the node that takes n's place.
func (r *resolver) walk(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return r.follow(n)
	}
	if bad := checkSpelling(n, r.lines); bad != nil {
		r.report.add(n.Line, bad)
	}
	size := 1 + len(n.Value)
	for i, child := range n.Content {
		n.Content[i] = r.walk(child)
		size += r.sizes[n.Content[i]]
	}
	if n.Kind == yaml.MappingNode {
		r.merge(n)
	}
	r.sizes[n] = size
	return n
}

// follow returns what alias stands for, or a null if it may not be followed.
func (r *resolver) follow(alias *yaml.Node) *yaml.Node {
	size, finished := r.sizes[alias.Alias]
	switch {
	case !finished: // the alias is within its own anchor
		r.report.add(alias.Line, noAnchor)
	case r.aliased <= textfile.MaxSize:
		if r.aliased += size; r.aliased <= textfile.MaxSize {
			return alias.Alias
		}
		r.report.add(alias.Line, problem.New("the aliases stand for more than %d MiB", textfile.MaxSize>>20).WithFix("use fewer aliases within anchors"))
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
}

// merge gives n the keys that it lacks, from the first mapping under << that has each.
func (r *resolver) merge(n *yaml.Node) {
	var content, others []*yaml.Node
	has := map[string]bool{}
	for key, value := range entries(n) {
		switch {
		case key.Tag != "!!merge":
			has[key.Value] = true
			content = append(content, key, value)
		case kindOf(value) == list:
			others = append(others, value.Content...)
		default:
			others = append(others, value)
		}
	}
	for _, other := range others {
		if kind := kindOf(other); kind != mapping && kind != null {
			r.report.add(n.Line, problem.New("<< merges %s, and was given %s", mapping, kind).WithFix("write `<<: *NAME`"))
			continue
		}
		for key, value := range entries(other) {
			if !has[key.Value] {
				has[key.Value] = true
				content = append(content, key, value)
			}
		}
	}
	n.Content = content
}

// checkSpelling finds what is valid YAML, but does not mean what it seems to.
func checkSpelling(n *yaml.Node, lines []string) *problem.Problem {
	unquoted := n.Style&^yaml.TaggedStyle == 0
	switch {
	case n.Tag == "!" || n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str":
		return problem.New("YAML takes a value that starts with ! for a tag").WithFix(quoteIt)
	case strings.ContainsRune(n.Value, utf8.RuneError):
		return problem.New("this line is not UTF-8").WithFix("save the file as UTF-8")
	case unquoted && strings.Contains(n.Value, "\u00a0"):
		return noBreakSpace
	case unquoted && strings.ContainsAny(n.Value, " \n") && !strings.Contains(lines[n.Line-1], n.Value):
		return problem.New("this value runs on into the next line").WithFix("check the indentation and the colon of both lines")
	}
	return nil
}
