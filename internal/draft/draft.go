// Package draft writes configurations for people to read and to edit, and
// proposes one for the event tables that a database has.
package draft

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// A Block is some keys of a configuration, in order.
type Block struct {
	node  yaml.Node
	notes []string // for the next key
}

// Expanded is text in which ${NAME} is meant as a variable.
type Expanded string

// Note adds a comment above the next key.
func (b *Block) Note(format string, args ...any) *Block {
	text := strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' ' // a name from a database must not end the comment
		}
		return r
	}, fmt.Sprintf(format, args...))
	b.notes = append(b.notes, "# "+text)
	return b
}

// Set adds a key. Its value is text, a bool, an int, a Block, or a list of texts or of Blocks.
func (b *Block) Set(key string, value any) *Block {
	name := scalar(key)
	name.HeadComment, b.notes = strings.Join(b.notes, "\n"), nil
	b.node.Kind, b.node.Content = yaml.MappingNode, append(b.node.Content, name, nodeOf(value))
	return b
}

// IsEmpty reports whether b has no key.
func (b *Block) IsEmpty() bool { return len(b.node.Content) == 0 }

func scalar(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if strings.HasPrefix(text, "'") || strings.ContainsAny(text, "\n\r") {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

func nodeOf(value any) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	switch value := value.(type) {
	case *Block:
		return &value.node
	case []*Block:
		for _, item := range value {
			list.Content = append(list.Content, &item.node)
		}
	case []string:
		for _, item := range value {
			list.Content = append(list.Content, nodeOf(item))
		}
	case Expanded:
		return scalar(string(value))
	case string:
		return scalar(strings.ReplaceAll(value, "${", "$${"))
	case bool:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatBool(value)}
	case int:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.Itoa(value)}
	}
	return list
}

// File returns a whole configuration with one source.
func File(heading string, kafka, source *Block) ([]byte, error) {
	root := new(Block).Note("%s", heading).Set("sink", new(Block).Set("kafka", kafka)).Set("sources", []*Block{source})
	return yaml.Dump(&root.node, yaml.WithIndent(2), yaml.WithLineWidth(-1), yaml.WithCompactSeqIndent(false))
}

// SourceName makes a source's name of a database's or a connector's.
func SourceName(name string) string {
	name = strings.Trim(strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '_' {
			return r
		}
		return '-'
	}, strings.ToLower(name)), "-_")
	if name == "" {
		return "events"
	}
	return name[:min(len(name), 50)]
}
