// Package catalogfile reads a catalog from YAML or JSON, and finds the line of a mistake in it.
package catalogfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/parley/parley/messages"
)

// anchorPrefix starts the top-level keys that only hold anchors.
const anchorPrefix = "x-"

var lineEnd = regexp.MustCompile(`\r\n?|\n`)

// File is a catalog as it was written.
type File struct {
	Catalog messages.Catalog

	name string
	root *yaml.Node
}

// Parse reads the content of the file called name. Its errors start with name:line.
func Parse(name string, content []byte) (*File, error) {
	f := &File{name: name}
	if err := f.parse(content); err != nil {
		return nil, f.Locate(err)
	}
	return f, nil
}

func (f *File) parse(content []byte) error {
	content, err := asYAML(content)
	if err != nil {
		return err
	}
	documents, err := loadDocuments(content)
	if err != nil {
		return cmp.Or(blameInvisible(content), err)
	}
	documents = slices.DeleteFunc(documents, func(document yaml.Node) bool {
		return len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null"
	})
	switch {
	case len(documents) == 0:
		return errors.New("it declares nothing; start with a section such as services")
	case len(documents) > 1:
		return mistakeAt(&documents[1], "a second document starts here; join the two, or apply each from its own file")
	}
	if err := checkInvisible(&documents[0]); err != nil {
		return err
	}
	f.root = documents[0].Content[0]
	if f.root.Kind != yaml.MappingNode {
		return mistakeAt(f.root, "expected the sections of a catalog, such as services")
	}
	if err := checkKeys(f.root); err != nil {
		return err
	}
	// Loading it whole refuses cycles and runaway aliases, which the walk below would follow.
	var whole any
	if err := f.root.Load(&whole, keysChecked); err != nil {
		return err
	}
	sections, err := members(f.root)
	if err != nil {
		return err
	}
	maps.DeleteFunc(sections, func(name string, _ yaml.Node) bool { return strings.HasPrefix(name, anchorPrefix) })
	text, err := objectJSON(sections)
	if err != nil {
		return err
	}
	if refusal := messages.DecodeRequest(text, &f.Catalog); refusal != nil {
		return refusal
	}
	return nil
}

func loadDocuments(text []byte) (documents []yaml.Node, err error) {
	err = yaml.Load(text, &documents, yaml.WithAllDocuments())
	return documents, err
}

// Locate puts the file's name in front of an error about its catalog, and the line if that is known.
func (f *File) Locate(err error) error {
	if refusal, ok := errors.AsType[*messages.Error](err); ok {
		if refusal.Path == "" {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		return fmt.Errorf("%s:%d: %w", f.name, f.line(refusal.Path), err)
	}
	mistake, ok := errors.AsType[*yaml.LoadError](err)
	switch {
	case !ok:
		return fmt.Errorf("%s: %w", f.name, err)
	case mistake.Mark.Line == 0:
		return fmt.Errorf("%s: %s", f.name, mistake.Message)
	case strings.Contains(mistake.Message, "cannot start any token"):
		const advice = "indent with spaces, not tabs, and quote text that starts with a sign such as @ or `"
		return fmt.Errorf("%s:%d: %s; %s", f.name, mistake.Mark.Line, mistake.Message, advice)
	case strings.HasPrefix(mistake.Message, "unknown anchor"), strings.Contains(mistake.ContextMsg, "an alias"):
		const advice = `to YAML, * starts an alias, ` +
			`so quote text that starts with it, such as the cron line "*/5 * * * *"`
		return fmt.Errorf("%s:%d: %s; %s", f.name, mistake.Mark.Line, mistake.Message, advice)
	case mistake.ContextMsg != "":
		within := fmt.Sprintf("%s from line %d", mistake.ContextMsg, mistake.ContextMark.Line)
		return fmt.Errorf("%s:%d: %s, %s", f.name, mistake.Mark.Line, mistake.Message, within)
	default:
		return fmt.Errorf("%s:%d: %s", f.name, mistake.Mark.Line, mistake.Message)
	}
}

// line follows a JSON pointer as far as the file has it.
func (f *File) line(path string) int {
	node := f.root
	line := f.root.Line
	for token := range jsontext.Pointer(path).Tokens() {
		if node.Kind == yaml.AliasNode {
			node = node.Alias
		}
		index, err := strconv.Atoi(token)
		if node.Kind == yaml.SequenceNode && err == nil && index >= 0 && index < len(node.Content) {
			node = node.Content[index]
			line = node.Line
			continue
		}
		// What is not a mapping has no members.
		values, _ := members(node)
		value, found := values[token]
		if !found {
			break
		}
		line = value.Line
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].Value == token {
				line = pair[0].Line
			}
		}
		node = &value
	}
	return line
}

func mistakeAt(node *yaml.Node, format string, args ...any) error {
	return &yaml.LoadError{Message: fmt.Sprintf(format, args...), Mark: yaml.Mark{Line: node.Line}}
}

func mistakeAtOffset(text []byte, offset int, message string) error {
	return mistakeAt(&yaml.Node{Line: 1 + len(lineEnd.FindAllIndex(text[:offset], -1))}, "%s", message)
}
