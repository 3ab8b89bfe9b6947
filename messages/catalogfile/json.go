package catalogfile

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-json/jsontext"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/parley/parley/messages"
)

var (
	leadingZero = regexp.MustCompile(`^[-+]?0[0-9_]+$`)
	jsonEscape  = regexp.MustCompile(`(?i)\\ud[89ab]..\\u....|\\.`)
	jsonComment = regexp.MustCompile(`^\s*/[/*]`)
	// keysChecked turns off the loader's search for repeated keys, whose time is quadratic.
	keysChecked = yaml.WithUniqueKeys(false)
)

// asYAML returns content as UTF-8 and, if it is JSON, in a form that YAML reads alike.
func asYAML(content []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, err
	}
	if offset := indexNotText(text); offset >= 0 {
		return nil, mistakeAtOffset(text, offset, "this line is not UTF-8 text; save the file as UTF-8")
	}
	var value messages.JSON
	err = messages.Decode(text, &value)
	if err == nil {
		return joinSurrogates(text), nil
	}
	// YAML could take a comment for a part of the next name.
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && jsonComment.Match(text[syntax.ByteOffset:]) {
		slash := int(syntax.ByteOffset) + bytes.IndexByte(text[syntax.ByteOffset:], '/')
		return nil, mistakeAtOffset(text, slash, "JSON has no comments; remove this one, or start it with # as in YAML")
	}
	return text, nil
}

// indexNotText finds a byte of another encoding: Windows-1252, say, or UTF-16 with no byte order mark.
func indexNotText(text []byte) int {
	for offset, r := range string(text) {
		if r == 0 || r == utf8.RuneError && !bytes.HasPrefix(text[offset:], []byte("\uFFFD")) {
			return offset
		}
	}
	return -1
}

// joinSurrogates spells out the one escape of JSON that YAML lacks: a pair such as \ud83d\ude00.
func joinSurrogates(content []byte) []byte {
	return jsonEscape.ReplaceAllFunc(content, func(escape []byte) []byte {
		var text string
		if len(escape) == len(`\n`) || messages.Decode([]byte(`"`+string(escape)+`"`), &text) != nil {
			return escape
		}
		return []byte(text)
	})
}

// checkKeys refuses a repeated key, and makes a key such as null text, which the loader would drop.
func checkKeys(node *yaml.Node) error {
	lines := map[string]int{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode {
			if first, repeated := lines[child.Value]; repeated {
				return mistakeAt(child, "%s is already given on line %d", messages.Quote(child.Value), first)
			}
			lines[child.Value] = child.Line
			if child.ShortTag() == "!!null" {
				child.SetString(child.Value)
			}
		}
		if err := checkKeys(child); err != nil {
			return err
		}
	}
	return nil
}

// toJSON works on nodes, since Go values would round numbers and respell dates.
func toJSON(node *yaml.Node) (messages.JSON, error) {
	switch node.Kind {
	case yaml.AliasNode:
		return toJSON(node.Alias)
	case yaml.MappingNode:
		values, err := members(node)
		if err != nil {
			return nil, err
		}
		return objectJSON(values)
	case yaml.SequenceNode:
		items := make([]messages.JSON, len(node.Content))
		for i, item := range node.Content {
			var err error
			items[i], err = toJSON(item)
			if err != nil {
				return nil, err
			}
		}
		return messages.Encode(items)
	default:
		return scalarJSON(node)
	}
}

// members returns those of a mapping, with its merge keys resolved.
func members(node *yaml.Node) (values map[string]yaml.Node, err error) {
	err = node.Load(&values, keysChecked)
	return values, err
}

// objectJSON keeps the order of the file, since the broker compares schemas as they are spelled.
func objectJSON(values map[string]yaml.Node) (messages.JSON, error) {
	names := slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(values[a].Line-values[b].Line, values[a].Column-values[b].Column, strings.Compare(a, b))
	})
	members := make([][]byte, len(names))
	for i, name := range names {
		key, keyErr := messages.Encode(name)
		value, valueErr := toJSON(new(values[name]))
		if err := cmp.Or(keyErr, valueErr); err != nil {
			return nil, err
		}
		members[i] = slices.Concat(key, []byte(":"), value)
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), nil
}

func scalarJSON(node *yaml.Node) (messages.JSON, error) {
	if text := messages.JSON(node.Value); node.Style == 0 && text.Kind() == '0' && text.IsValid() {
		return text, nil
	}
	switch tag := node.ShortTag(); tag {
	case "!!null":
		return messages.JSON("null"), nil
	case "!!bool":
		return messages.JSON(strings.ToLower(node.Value)), nil
	case "!!int", "!!float":
		return numberJSON(node)
	case "!!str", "!!timestamp", "!!merge":
		return messages.Encode(node.Value)
	default:
		const text = "the tag %s has no meaning in a catalog; put text that starts with ! in quotes"
		return nil, mistakeAt(node, text, messages.Quote(tag))
	}
}

// numberJSON respells a number that JSON cannot spell as it is, such as .5 or 0x1F.
func numberJSON(node *yaml.Node) (messages.JSON, error) {
	if leadingZero.MatchString(node.Value) {
		const text = "%s could be octal, decimal or text; leave out the leading zero, or put it in quotes"
		return nil, mistakeAt(node, text, messages.Quote(node.Value))
	}
	number, ok := new(big.Rat).SetString(node.Value)
	if !ok {
		const text = "%s is not a number that JSON can hold; put it in quotes if it is text"
		return nil, mistakeAt(node, text, messages.Quote(node.Value))
	}
	digits, _ := number.FloatPrec()
	return messages.JSON(number.FloatString(digits)), nil
}
