package catalogfile

import (
	"bytes"
	"regexp"

	"github.com/goccy/go-json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/parley/parley/messages"
)

// bareText needs no quotes, unless it spells another type, which the YAML writer sees to.
var bareText = regexp.MustCompile(`^([A-Za-z_/$][\w./$-]*|(\d+[dhms]+)+)$`)

// Format writes a catalog as YAML that [Parse] reads back.
func Format(catalog *messages.Catalog) ([]byte, error) {
	text, err := messages.EncodeSorted(catalog)
	if err != nil {
		return nil, err
	}
	root, err := readNode(jsontext.NewDecoder(bytes.NewBuffer(text)))
	if err != nil {
		return nil, err
	}
	return yaml.Dump(root, yaml.WithIndent(2), yaml.WithLineWidth(-1))
}

// readNode works on tokens, since Go values would round numbers.
func readNode(decoder *jsontext.Decoder) (*yaml.Node, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch token.Kind() {
	case '{':
		node.Kind = yaml.MappingNode
	case '[':
		node.Kind = yaml.SequenceNode
	case '"':
		node.Tag, node.Value = "!!str", token.String()
		if !bareText.MatchString(node.Value) {
			node.Style = yaml.DoubleQuotedStyle
		}
		return node, nil
	default:
		node.Value = token.String()
		return node, nil
	}
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		child, err := readNode(decoder)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	_, err = decoder.ReadToken()
	return node, err
}
