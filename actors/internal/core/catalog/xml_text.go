package catalog

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/parley/parley/messages"
)

var (
	declarationStart = regexp.MustCompile(`^<\?xml[\s?]`)
	// \s also has the form feed, which is refused anywhere in a document.
	declarationForm = regexp.MustCompile(`^<\?xml` +
		`\s+version\s*=\s*(?:"1\.[0-9]+"|'1\.[0-9]+')` +
		`(?:\s+encoding\s*=\s*("[A-Za-z][\w.-]*"|'[A-Za-z][\w.-]*'))?` +
		`(?:\s+standalone\s*=\s*("yes"|'yes'|"no"|'no'))?\s*\?>`)
)

// xmlDeclaration is the <?xml …?> that may start a document.
type xmlDeclaration struct {
	length     int
	encoding   string
	standalone bool
}

func readXMLDeclaration(text []byte) (xmlDeclaration, error) {
	if !declarationStart.Match(text) {
		return xmlDeclaration{}, nil
	}
	parts := declarationForm.FindSubmatch(text)
	if parts == nil {
		return xmlDeclaration{}, errors.New(
			`the XML declaration must read <?xml version="1.0" encoding="UTF-8" standalone="yes"?>, ` +
				`in that order; encoding and standalone may differ or be left out`)
	}
	return xmlDeclaration{
		length:     len(parts[0]),
		encoding:   strings.Trim(string(parts[1]), `"'`),
		standalone: bytes.Contains(parts[2], []byte("yes")),
	}, nil
}

// decodeXML returns the body as UTF-8, with no byte order mark.
func decodeXML(body *messages.Body) ([]byte, error) {
	var decoder transform.Transformer = transform.Nop
	// A declaration with a mistake names no encoding, and is refused later. None is found behind a BOM.
	declaration, _ := readXMLDeclaration(body.Binary)
	if declaration.encoding != "" {
		encoding, name := charset.Lookup(declaration.encoding)
		if encoding == nil {
			return nil, fmt.Errorf("its XML declaration names the unknown encoding %s",
				messages.Quote(declaration.encoding))
		}
		// What can be read this far is not UTF-16, and the decoder for UTF-8 would hide wrong bytes.
		if !strings.HasPrefix(name, "utf-") {
			decoder = encoding.NewDecoder()
		}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(decoder), body.Bytes())
	return text, err
}

// checkXMLCharacters covers comments and instructions too, which encoding/xml does not.
func checkXMLCharacters(text []byte) (int, error) {
	for offset := 0; offset < len(text); {
		if ' ' <= text[offset] && text[offset] < utf8.RuneSelf {
			offset++
			continue
		}
		character, size := utf8.DecodeRune(text[offset:])
		switch {
		case character == utf8.RuneError && size == 1:
			return offset, errors.New("invalid UTF-8; declare the encoding if it is another")
		case !isXMLCharacter(character):
			return offset, fmt.Errorf("illegal character %U", character)
		}
		offset += size
	}
	return 0, nil
}

func isXMLCharacter(r rune) bool {
	if r < ' ' {
		return strings.ContainsRune(xmlSpace, r)
	}
	return utf8.ValidRune(r) && r != 0xFFFE && r != 0xFFFF
}
