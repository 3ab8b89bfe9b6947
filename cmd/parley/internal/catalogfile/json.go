package catalogfile

import (
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/parley/parley/messages"
)

var (
	leadingZero = regexp.MustCompile(`^[-+]?0[0-9_]+$`)
	jsonEscape  = regexp.MustCompile(`(?i)\\ud[89ab]..\\u....|\\.`)
	// keysChecked turns off the loader's search for repeated keys, whose time is quadratic.
	keysChecked = yaml.WithUniqueKeys(false)
)

// joinSurrogates spells out the one escape of JSON that YAML lacks: a pair such as \ud83d\ude00.
func joinSurrogates(content []byte) []byte {
	if !messages.JSON(content).IsValid() {
		return content
	}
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
			if items[i], err = toJSON(item); err != nil {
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

func objectJSON(values map[string]yaml.Node) (messages.JSON, error) {
	object := make(map[string]messages.JSON, len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		var err error
		if object[name], err = toJSON(new(values[name])); err != nil {
			return nil, err
		}
	}
	return messages.EncodeSorted(object)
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
		return nil, mistakeAt(node, "the tag %s has no meaning in a catalog; put text that starts with ! in quotes", messages.Quote(tag))
	}
}

// numberJSON respells a number that JSON cannot spell as it is, such as .5 or 0x1F.
func numberJSON(node *yaml.Node) (messages.JSON, error) {
	if leadingZero.MatchString(node.Value) {
		return nil, mistakeAt(node, "%s could be octal, decimal or text; leave out the leading zero, or put it in quotes", messages.Quote(node.Value))
	}
	number, ok := new(big.Rat).SetString(node.Value)
	if !ok {
		return nil, mistakeAt(node, "%s is not a number that JSON can hold; put it in quotes if it is text", messages.Quote(node.Value))
	}
	digits, _ := number.FloatPrec()
	return messages.JSON(number.FloatString(digits)), nil
}
