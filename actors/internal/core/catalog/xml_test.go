package catalog

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"github.com/parley/parley/messages"
)

// wantError fails unless err holds the text, or is nil where the text is empty.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got %.300v, want %q", err, text)
	}
}

func TestXMLEncodings(t *testing.T) {
	t.Parallel()
	little := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	big := unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	for _, c := range []struct {
		name, declared, element string
		encoding                encoding.Encoding
	}{
		{"UTF-8", "utf-8", "päivä", unicode.UTF8},
		{"UTF-8 with a BOM", "UTF-8", "päivä", unicode.UTF8BOM},
		{"a .NET string saved as UTF-8", "utf-16", "päivä", unicode.UTF8},
		{"UTF-16 LE", "utf-16", "päivä", little},
		{"UTF-16 BE", "UTF-16", "päivä", big},
		{"UTF-16 under its Windows name", "unicode", "päivä", little},
		{"UTF-16 as UCS-2", "ISO-10646-UCS-2", "päivä", big},
		{"saved again as UTF-16", "windows-1252", "päivä", little},
		{"saved again with a UTF-8 BOM", "windows-1252", "päivä", unicode.UTF8BOM},
		{"Windows-1252", "windows-1252", "päivä", charmap.Windows1252},
		{"Latin-1", "ISO-8859-1", "päivä", charmap.ISO8859_1},
		{"Shift JIS", "Shift_JIS", "注文", japanese.ShiftJIS},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			whole := fmt.Sprintf("<?xml version=\"1.0\" encoding=%q?>\r\n<%s>%[2]s</%[2]s>\r\n", c.declared, c.element)
			for text, want := range map[string]string{whole: "", whole + "<b/>": "more than one root"} {
				encoded, err := c.encoding.NewEncoder().Bytes([]byte(text))
				if err != nil {
					t.Fatal(err)
				}
				wantError(t, checkXML(&messages.Body{Binary: encoded}), want)
				wantError(t, checkXML(&messages.Body{Text: &text}), want)
			}
		})
	}
}

func TestXMLForms(t *testing.T) {
	t.Parallel()
	nested := func(depth int) string { return strings.Repeat("<a>", depth) + strings.Repeat("</a>", depth) }
	var bomb strings.Builder
	for i := range 64 {
		fmt.Fprintf(&bomb, `<!ENTITY e%d "&e%d;&e%[2]d;">`, i+1, i)
	}
	for name, c := range map[string]struct{ text, want string }{
		"all kinds of node":  {`<!--c--><?pi x?><n:a xmlns:n="u" b='1'><![CDATA[<]]>&amp;&#228;</n:a>`, ""},
		"entity bomb":        {`<!DOCTYPE a [<!ENTITY e0 "x">` + bomb.String() + `]><a>&e64;</a>`, ""},
		"deepest":            {nested(messages.MaxDepth), ""},
		"too deep":           {nested(messages.MaxDepth + 1), "nested more than"},
		"empty":              {"", "has no element"},
		"cut short":          {"<a><b/>", "unexpected EOF"},
		"unknown entity":     {"<a>&nbsp;</a>", "&nbsp;"},
		"text after":         {"<a/>\nx", "line 2: text outside"},
		"repeated attribute": {`<a b="1" b="2"/>`, "given twice"},
		"late declaration":   {` <?xml version="1.0"?><a/>`, "must come first"},
		"late DOCTYPE":       {`<a/><!DOCTYPE a>`, "outside DOCTYPE"},
		"control character":  {"<a>\x01</a>", "illegal character"},
		"undeclared Latin-1": {"<a>\xe4</a>", "invalid UTF-8"},
		"unknown encoding":   {`<?xml version="1.0" encoding="morse"?><a/>`, "morse"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantError(t, checkXML(&messages.Body{Binary: []byte(c.text)}), c.want)
		})
	}
}

func TestXMLRulesThatTheDecoderLacks(t *testing.T) {
	t.Parallel()
	const declaration, xhtml = "declaration must read", `<!DOCTYPE a PUBLIC "p" "a.dtd"><a>&nbsp;</a>`
	for text, want := range map[string]string{
		`<a x="1"y="2"/>`:                                                  `no space after attribute "x"`,
		`<a x='"' y="'"z="2"></a>`:                                         `no space after attribute "y"`,
		"<a x = '\">'\ty=\"'\"\n/>":                                        "",
		`<?xml encoding="UTF-8"?><a/>`:                                     declaration,
		`<?xml?><a/>`:                                                      declaration,
		`<?xml version=1.0?><a/>`:                                          declaration,
		`<?xml version="1.0'?><a/>`:                                        declaration,
		`<?xml version="2.0"?><a/>`:                                        declaration,
		`<?xml version="1.0"encoding="a"?><a/>`:                            declaration,
		`<?xml version="1.0" standalone="true"?><a/>`:                      declaration,
		`<?xml version="1.0" standalone="no" encoding="UTF-8"?><a/>`:       declaration,
		`<?xml version = '1.1' encoding='utf-8' standalone="no" ?><a/>`:    "",
		`<?XML version="1.0"?><a/>`:                                        "lower case",
		`<?xml version="1.0"?><?xml version="1.0" encoding="x"?><a/>`:      "must come first",
		"<?xml\nversion='1.0'?>\n<a></b>":                                  "line 3: element <a> closed by </b>",
		`<?xml-stylesheet href="a"?><?b?><a/>`:                             "",
		`<?b"c"?><a/>`:                                                     "no space after the target",
		`<a>&#xD83D;&#xDE00;</a>`:                                          `"&#xD83D;" is not a character`,
		`<a b="&#65;&#55357;"/>`:                                           `"&#55357;" is not a character`,
		`<a>&#0;</a>`:                                                      "illegal character",
		`<a>&#x1F600;&#0065;&amp;#xD83D;<![CDATA[&#xD83D;]]><!--&#--></a>`: "",
		`<a/>&#32;`:            "text outside",
		`<![CDATA[]]><a/>`:     "text outside",
		"<a/>\u00a0":           "text outside",
		"<a>\n<!--\x1b--></a>": "line 2: illegal character U+001B",
		"<a><?b \xff?></a>":    "invalid UTF-8",
		"<?xml version='1.0' encoding='utf8'?><a>\xe4</a>": "invalid UTF-8",
		`<!DOCTYPE a><!DOCTYPE a><a/>`:                     "more than one DOCTYPE",
		`<!DOCTYPE><a/>`:                                   "followed by a name",
		`<!DOCTYPE a><a>&nbsp;</a>`:                        "&nbsp;",
		xhtml:                                              "",
		`<?xml version="1.0" standalone="yes"?>` + xhtml:   "&nbsp;",
	} {
		t.Run(text, func(t *testing.T) {
			t.Parallel()
			wantError(t, checkXML(&messages.Body{Binary: []byte(text)}), want)
		})
	}
}

// FuzzXML holds a document to the same verdict as text and as UTF-16.
func FuzzXML(f *testing.F) {
	f.Add(`<?xml version="1.0"?><!DOCTYPE a SYSTEM "b"><?c d?><a e='&#65;' f="g"><![CDATA[h]]>&i;<!--j--></a>`)
	f.Fuzz(func(t *testing.T, text string) {
		asText := checkXML(&messages.Body{Text: &text})
		if !utf8.ValidString(text) || strings.HasPrefix(text, "\uFEFF") {
			return
		}
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if asWide := checkXML(&messages.Body{Binary: wide}); fmt.Sprint(asWide) != fmt.Sprint(asText) {
			t.Errorf("as text %v, as UTF-16 %v", asText, asWide)
		}
	})
}
