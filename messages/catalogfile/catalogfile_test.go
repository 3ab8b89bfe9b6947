package catalogfile_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/catalogfile"
)

func parse(t *testing.T, content string) messages.Catalog {
	t.Helper()
	file, err := catalogfile.Parse("c.yaml", []byte(content))
	if err != nil {
		t.Fatal(err)
	}
	return file.Catalog
}

func TestSavedFormsReadAlike(t *testing.T) {
	const clean = "services:\n  café: {max_attempts: 3}\n  no: {max_attempts: 3, lifetime: 1h}\n"
	const want = `{"services":{"café":{"max_attempts":3},"no":{"lifetime":"1h","max_attempts":3}}}`
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, content := range map[string]string{
		"clean":    clean,
		"BOM":      "\uFEFF" + clean,
		"CRLF":     strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16LE": utf16(unicode.LittleEndian),
		"UTF-16BE": utf16(unicode.BigEndian),
		"markers":  "# top\n---\n" + clean + "---\n# nothing more\n",
		"merge":    "services:\n  café: &a {max_attempts: 3}\n  no: {<<: *a, lifetime: 1h}\n",
		"override": "x-base: &a {max_attempts: 9}\nx-more: &b {lifetime: 1h}\n" +
			"services:\n  café: {max_attempts: &n 3, <<: *a}\n  no: {<<: [*a, *b], max_attempts: *n}\n",
		"JSON": "\uFEFF" + strings.NewReplacer("{", "{\r\n\t", "é", `\u00e9`).Replace(want),
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := messages.EncodeSorted(parse(t, content)); err != nil || string(got) != want {
				t.Errorf("got %s (%v), want %s", got, err, want)
			}
		})
	}
}

func TestScalarsKeepTheirMeaning(t *testing.T) {
	for written, want := range map[string]string{
		"123456789012345678901234567890": "123456789012345678901234567890",
		"0.10000000000000000000001":      "0.10000000000000000000001",
		"1.50":                           "1.50",
		"1e400":                          "1e400",
		"+.10000000000000000000001":      "0.10000000000000000000001",
		"0x1F":                           "31",
		"1_000":                          "1000",
		"2024-01-02":                     `"2024-01-02"`,
		"2024-01-02T03:04:05.0+01:00":    `"2024-01-02T03:04:05.0+01:00"`,
		"12:30":                          `"12:30"`,
		"'12'":                           `"12"`,
		"!!str 12":                       `"12"`,
		"yes":                            `"yes"`,
		"True":                           "true",
		"~":                              "null",
		"{1.50: a, 2024-01-02: b}":       `{"1.50":"a","2024-01-02":"b"}`,
		"{null: a}":                      `{"null":"a"}`,
	} {
		t.Run(written, func(t *testing.T) {
			catalog := parse(t, "message_types:\n  t:\n    schema:\n      const: "+written+"\n")
			if got := string(catalog.MessageTypes["t"].Schema); got != `{"const":`+want+`}` {
				t.Errorf("got %s, want const %s", got, want)
			}
		})
	}
}

func TestMistakesHaveALine(t *testing.T) {
	runaway := "x-0: &a0 [1, 1, 1, 1, 1, 1, 1, 1]\n"
	for level := 1; level < 12; level++ {
		runaway += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", level, strings.Repeat(fmt.Sprintf("*a%d, ", level-1), 8))
	}
	for content, want := range map[string]string{
		"# nothing\n":                       "c.yaml: it declares nothing",
		"\n- a\n":                           "c.yaml:2: expected the sections",
		"services: {}\n---\nservices: {}\n": "c.yaml:2: a second document",
		"services:\n  a: {}\n  a: {}\n":     `c.yaml:3: "a" is already given on line 2`,

		"services: {}\nservises:\n  a: {}\n": `c.yaml:2: bad_request: unknown field "servises"; ` +
			`did you mean "services"?`,
		"services:\n\ta: {}\n": "c.yaml:2: found character that cannot start any token; indent with spaces",

		"services:\n  a/b~:\n    lifetime: 60\n": `c.yaml:3: bad_request: field "lifetime" must be a duration`,

		"services:\n  a:\n    max_attempts: 010\n":              `c.yaml:3: "010" could be octal`,
		"services:\n  a:\n    max_attempts: .inf\n":             `c.yaml:3: ".inf" is not a number`,
		"services:\n  a:\n    lifetime: !env X\n":               `c.yaml:3: the tag "!env"`,
		"priorities:\n- level: 1\n- level: high\n":              "c.yaml:3: ",
		"x-a: &a\n  lifetme: 1h\nservices: {b: {<<: *a}}":       `c.yaml:2: bad_request: unknown field "lifetme"`,
		"services: &a\n  b: *a\n":                               "contains itself",
		"// top\n{}":                                            "c.yaml:1: JSON has no comments",
		"{\"services\": {\n\"//a/b\": {}, // shop\n\"b\": {}}}": "c.yaml:2: JSON has no comments",
		"{\"services\":\n\n/* none */ {}}":                      "c.yaml:3: JSON has no comments",
		"{\"services\": {}}\n// end":                            "c.yaml:2: JSON has no comments",
		runaway:                                                 "excessive aliasing",
	} {
		if _, err := catalogfile.Parse("c.yaml", []byte(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}

func TestACronLineThatReadsAsAnAliasIsToBeQuoted(t *testing.T) {
	for _, line := range []string{"* * * * *", "*/5 * * * *", "*/5", "*,5 * * * *"} {
		for _, schedule := range []string{"\n    cron: %s\n    to: a\n", "\n    {cron: %s, to: a}\n"} {
			content := "schedules:\n  s:" + fmt.Sprintf(schedule, line)
			_, err := catalogfile.Parse("c.yaml", []byte(content))
			hasLine := err != nil && strings.HasPrefix(err.Error(), "c.yaml:3: ")
			if !hasLine || !strings.Contains(err.Error(), "so quote text") {
				t.Errorf("%q: got %v", content, err)
			}
		}
	}
}

func TestUnseenCharactersAreNamed(t *testing.T) {
	const noBreak = "this line has a no-break space (U+00A0)"
	// ~ stands for a no-break space.
	for content, want := range map[string]string{
		"services:~\n  a: {}\n":                                 "1: " + noBreak,
		"services:\n  a:~{}\n":                                  "2: " + noBreak,
		"services:\n  a~: {}\n":                                 "2: " + noBreak,
		"services:\n~~a: {}\n":                                  "2: " + noBreak,
		"services:\n  a: {}\n~\n":                               "3: " + noBreak,
		"services:\n  a:\n    lifetime: 1h~\n":                  "3: " + noBreak,
		"services:\n  a:\n    lifetime: 1h~# long\n":            "3: " + noBreak,
		"sinks:\n  -~a\n":                                       "2: " + noBreak,
		"sinks: [a,~b]\n":                                       "1: " + noBreak,
		"message_types:\n  a: {schema: {type:~object}}\n":       "2: " + noBreak,
		"# a~b\rx-a: c~d\rservices:~\r  a: {}\rx-b:~\r  c: e~f": "3: " + noBreak,
		"{\n\"services\":~{}}":                                  "2: " + noBreak,
		"services:\n  a:\u3000{}\n":                             "2: this line has a special space (U+3000)",
		"services:\n  \u200Ba: {}\n":                            "2: this line has an invisible character (U+200B)",
		"services: {}\n\uFEFFsinks: [a]\n":                      "2: this line has an invisible character (U+FEFF)",
		"# a~b\nservices:\n\ta: {}\n":                           "3: found character that cannot start any token",
		"services:\n  caf\xe9: {}\n":                            "2: this line is not UTF-8",
		"s\x00i\x00n\x00":                                       "1: this line is not UTF-8",
	} {
		_, err := catalogfile.Parse("c.yaml", []byte(strings.ReplaceAll(content, "~", "\u00A0")))
		if err == nil || !strings.HasPrefix(err.Error(), "c.yaml:"+want) {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}

func TestInvisibleCharactersInTextAreKept(t *testing.T) {
	for written, want := range map[string]string{
		"Prix\u00A0:\u00A05\u202F€ #\u00A0": "Prix\u00A0:\u00A05\u202F€",
		"'\u00A0a\u200B'":                   "\u00A0a\u200B",
		"|-\n        \u00A0a":               "\u00A0a",
		"👩\u200D💻 \uFFFD":                   "👩\u200D💻 \uFFFD",
	} {
		catalog := parse(t, "message_types:\n  t:\n    schema:\n      title: "+written+"\n")
		if got := string(catalog.MessageTypes["t"].Schema); got != `{"title":"`+want+`"}` {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestJSONEscapes(t *testing.T) {
	const clean = `{"message_types": {"t": {"schema": {"const": "\ud83d\uDE00 \\ud83d \/"}}}}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for _, content := range []string{clean, "\uFEFF" + clean, utf16} {
		const want = `{"const":"😀 \\ud83d /"}`
		if got := string(parse(t, content).MessageTypes["t"].Schema); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFormatReadsBack(t *testing.T) {
	for _, text := range []string{
		"", "null", "~", "<<", "true", "no", "1", "010", "1e3", "0x1F", ".inf", "1h", "2024-01-02",
		"a: b", "#a", "- a", "*a", "!a", "x-a", "//example.com/Orders", " a ", "a\nb\n",
		"\x00\x1b\u0085\u2028\uFEFF", "😀", `"'\`, strings.Repeat("long name ", 200),
	} {
		quoted, err := messages.Encode(text)
		if err != nil {
			t.Fatal(err)
		}
		const shape = `{"z":[1.50,1e400,-0,123456789012345678901234567890,null,true,{},[]],%s:%[1]s}`
		schema := fmt.Appendf(nil, shape, quoted)
		catalog := messages.Catalog{MessageTypes: map[string]messages.MessageType{text: {Schema: schema}}}
		written, err := catalogfile.Format(&catalog)
		if err != nil {
			t.Fatal(err)
		}
		if got := parse(t, string(written)).MessageTypes[text].Schema; string(got) != string(schema) {
			t.Errorf("got %s, want %s, from\n%s", got, schema, written)
		}
	}
}

func BenchmarkParseManyServices(b *testing.B) {
	content := []byte("services:\n")
	for i := range 50_000 {
		content = fmt.Appendf(content, "  s%d: {}\n", i)
	}
	for b.Loop() {
		if _, err := catalogfile.Parse("c.yaml", content); err != nil {
			b.Fatal(err)
		}
	}
}
