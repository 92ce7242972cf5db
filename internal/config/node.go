package config

import (
	"iter"
	"slices"

	"go.yaml.in/yaml/v4"
)

type nodeKind string

// The kinds of node, as messages name them.
const (
	null    nodeKind = "nothing"
	scalar  nodeKind = "a single value"
	list    nodeKind = "a list"
	mapping nodeKind = "keys with values"
)

func kindOf(n *yaml.Node) nodeKind {
	switch {
	case n.Kind == yaml.MappingNode:
		return mapping
	case n.Kind == yaml.SequenceNode:
		return list
	case n.Tag == "!!null" && n.Style == 0:
		return null
	}
	return scalar
}

// entries yields a mapping's keys and values, in the file's order.
func entries(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for pair := range slices.Chunk(n.Content, 2) {
			if !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}

// only returns a mapping with just some of its keys, and of each list's entries just the name.
func only(n *yaml.Node, keys ...string) *yaml.Node {
	kept := *n
	kept.Content = nil
	switch kindOf(n) {
	case list:
		for _, entry := range n.Content {
			kept.Content = append(kept.Content, only(entry, "name"))
		}
	case mapping:
		for key, value := range entries(n) {
			if kindOf(value) == list {
				value = only(value)
			}
			if slices.Contains(keys, key.Value) {
				kept.Content = append(kept.Content, key, value)
			}
		}
	case null, scalar:
	}
	return &kept
}
