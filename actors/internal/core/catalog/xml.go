package catalog

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/parley/parley/messages"
)

// xmlSpace is narrower than Unicode's white space.
const xmlSpace = " \t\r\n"

var (
	doctype           = regexp.MustCompile(`^<!DOCTYPE[ \t\r\n]+[^ \t\r\n\[>]+[ \t\r\n]*(SYSTEM|PUBLIC|\[|>)`)
	entityDeclaration = regexp.MustCompile(`<!ENTITY\s+([^\s%]+)\s`)
	entityReference   = regexp.MustCompile(`&([^\s#&;]+);`)
	parameterEntity   = regexp.MustCompile(`%[^\s%;]+;`)
)

// checkXML refuses a body that is not one well-formed document. It expands no entity, and does not
// check the declarations inside a DOCTYPE.
func checkXML(body *messages.Body) error {
	if body.JSON != nil {
		return errors.New("XML goes in body_text or body_base64, not in body")
	}
	text, err := decodeXML(body)
	if err != nil {
		return err
	}
	document := xmlDocument{text: text, entities: map[string]string{}}
	if offset, err := document.check(); err != nil {
		return fmt.Errorf("XML syntax error on line %d: %w", 1+bytes.Count(text[:offset], []byte("\n")), err)
	}
	if !document.rooted {
		return errors.New("it must be XML, and has no element")
	}
	return nil
}

// xmlDocument checks the rules of well-formedness that encoding/xml leaves out.
type xmlDocument struct {
	// text is UTF-8.
	text     []byte
	entities map[string]string
	depth    int

	standalone, hasDoctype, rooted bool
}

// check returns the first mistake, with its offset in the text.
func (d *xmlDocument) check() (int, error) {
	if offset, err := checkXMLCharacters(d.text); err != nil {
		return offset, err
	}
	declaration, err := readXMLDeclaration(d.text)
	if err != nil {
		return 0, err
	}
	d.standalone = declaration.standalone
	decoder := xml.NewDecoder(bytes.NewReader(d.text[declaration.length:]))
	decoder.Entity = d.entities
	// Only a misplaced declaration gets here, and is refused as that.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	for start := declaration.length; ; {
		token, err := decoder.Token()
		end := declaration.length + int(decoder.InputOffset())
		if errors.Is(err, io.EOF) {
			return 0, nil
		}
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			// Its own line number leaves out the declaration.
			err = errors.New(syntax.Msg)
		}
		if err == nil {
			err = d.checkToken(token, d.text[start:end])
		}
		if err != nil {
			return end, err
		}
		start = end
	}
}

// checkToken also gets the token as it was written, since the decoder hides how.
func (d *xmlDocument) checkToken(token xml.Token, written []byte) error {
	switch token := token.(type) {
	case xml.StartElement:
		return d.open(token, written)
	case xml.EndElement:
		d.depth--
	case xml.CharData:
		if d.depth == 0 && len(bytes.Trim(written, xmlSpace)) > 0 {
			return errors.New("text outside the root element")
		}
		if !bytes.HasPrefix(written, []byte("<![CDATA[")) {
			return checkCharacterReferences(written)
		}
	case xml.ProcInst:
		return checkInstruction(token, written)
	case xml.Directive:
		return d.readDoctype(written)
	}
	return nil
}

func (d *xmlDocument) open(element xml.StartElement, written []byte) error {
	switch {
	case d.depth == 0 && d.rooted:
		return errors.New("more than one root element")
	case d.depth == messages.MaxDepth:
		return fmt.Errorf("nested more than %d deep", messages.MaxDepth)
	}
	d.rooted = true
	d.depth++
	seen := make(map[xml.Name]bool, len(element.Attr))
	rest := written
	for _, attribute := range element.Attr {
		if seen[attribute.Name] {
			return fmt.Errorf("attribute %s is given twice", messages.Quote(attribute.Name.Local))
		}
		seen[attribute.Name] = true
		// The decoder has seen to it that each value is in quotes, and that the tag is closed.
		quote := bytes.IndexAny(rest, `"'`)
		_, rest, _ = bytes.Cut(rest[quote+1:], rest[quote:quote+1])
		if strings.IndexByte(xmlSpace+"/>", rest[0]) < 0 {
			return fmt.Errorf("no space after attribute %s", messages.Quote(attribute.Name.Local))
		}
	}
	return checkCharacterReferences(written)
}

// checkCharacterReferences refuses half of a surrogate pair, which the decoder takes for U+FFFD.
func checkCharacterReferences(written []byte) error {
	for {
		_, reference, found := bytes.Cut(written, []byte("&#"))
		if !found {
			return nil
		}
		reference, written, _ = bytes.Cut(reference, []byte(";"))
		base := 10
		digits, hexadecimal := bytes.CutPrefix(reference, []byte("x"))
		if hexadecimal {
			base = 16
		}
		code, err := strconv.ParseInt(string(digits), base, 32)
		if err != nil || !isXMLCharacter(rune(code)) {
			return fmt.Errorf("%s is not a character; write one above U+FFFF as a single reference",
				messages.Quote("&#"+string(reference)+";"))
		}
	}
}

func checkInstruction(instruction xml.ProcInst, written []byte) error {
	if strings.EqualFold(instruction.Target, "xml") {
		return errors.New("the XML declaration must come first, and start with <?xml in lower case")
	}
	rest := written[len("<?")+len(instruction.Target):]
	if string(rest) != "?>" && strings.IndexByte(xmlSpace, rest[0]) < 0 {
		return fmt.Errorf("no space after the target of the instruction %s", messages.Quote(instruction.Target))
	}
	return nil
}

// readDoctype learns which entities the document may refer to.
func (d *xmlDocument) readDoctype(written []byte) error {
	start := doctype.FindSubmatch(written)
	switch {
	case d.rooted || !bytes.HasPrefix(written, []byte("<!DOCTYPE")):
		return errors.New("a declaration outside DOCTYPE")
	case d.hasDoctype:
		return errors.New("more than one DOCTYPE")
	case start == nil:
		return errors.New("DOCTYPE must be followed by a name, and then by SYSTEM, PUBLIC, [ or >")
	}
	d.hasDoctype = true
	names := entityDeclaration.FindAllSubmatch(written, -1)
	external := string(start[1]) == "SYSTEM" || string(start[1]) == "PUBLIC"
	if !d.standalone && (external || parameterEntity.Match(written)) {
		// Any entity may be declared in the part that is not read, as &nbsp; is for XHTML.
		names = entityReference.FindAllSubmatch(d.text, -1)
	}
	for _, name := range names {
		d.entities[string(name[1])] = ""
	}
	return nil
}
