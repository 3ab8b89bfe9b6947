package catalog

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/parley/parley/messages"
)

var entityDeclaration = regexp.MustCompile(`<!ENTITY\s+([^\s%]+)\s`)

// checkXML refuses a body that is not one well-formed document. It expands no entity.
func checkXML(body *messages.Body) error {
	if body.JSON != nil {
		return errors.New("XML goes in body_text or body_base64, not in body")
	}
	decoder := xml.NewDecoder(transform.NewReader(bytes.NewReader(body.Bytes()), unicode.BOMOverride(transform.Nop)))
	decoder.Entity = map[string]string{}
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		// Text and what has a BOM are decoded already, whatever they declare, and so is UTF-16 that
		// could be read this far.
		if body.Text != nil || hasBOM(body.Binary) || strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return input, nil
		}
		return charset.NewReaderLabel(label, input)
	}
	var document xmlDocument
	for {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && document.rooted:
			return nil
		case errors.Is(err, io.EOF):
			return errors.New("it must be XML, and has no element")
		case err != nil:
			return err
		}
		if err := document.read(token, decoder.Entity); err != nil {
			line, _ := decoder.InputPos()
			return fmt.Errorf("XML syntax error on line %d: %w", line, err)
		}
	}
}

func hasBOM(text []byte) bool {
	return bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) || bytes.HasPrefix(text, []byte("\ufeff"))
}

// xmlDocument checks the rules of well-formedness that encoding/xml leaves out.
type xmlDocument struct {
	started, rooted bool
	depth           int
}

func (d *xmlDocument) read(token xml.Token, entities map[string]string) error {
	defer func() { d.started = true }()
	switch token := token.(type) {
	case xml.StartElement:
		return d.open(token)
	case xml.EndElement:
		d.depth--
	case xml.CharData:
		if d.depth == 0 && len(bytes.TrimSpace(token)) > 0 {
			return errors.New("text outside the root element")
		}
	case xml.ProcInst:
		if d.started && strings.EqualFold(token.Target, "xml") {
			return errors.New("the XML declaration must come first")
		}
	case xml.Directive:
		if d.rooted || !bytes.HasPrefix(token, []byte("DOCTYPE")) {
			return errors.New("a declaration outside DOCTYPE")
		}
		for _, declared := range entityDeclaration.FindAllSubmatch(token, -1) {
			entities[string(declared[1])] = ""
		}
	}
	return nil
}

func (d *xmlDocument) open(element xml.StartElement) error {
	switch {
	case d.depth == 0 && d.rooted:
		return errors.New("more than one root element")
	case d.depth == messages.MaxDepth:
		return fmt.Errorf("nested more than %d deep", messages.MaxDepth)
	}
	d.rooted = true
	d.depth++
	seen := make(map[xml.Name]bool, len(element.Attr))
	for _, attribute := range element.Attr {
		if seen[attribute.Name] {
			return fmt.Errorf("attribute %s is given twice", messages.Quote(attribute.Name.Local))
		}
		seen[attribute.Name] = true
	}
	return nil
}
