package catalog

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

// runaway backtracks without end on runawayText.
const (
	runaway     = `"^(?!b)(a+)+$"`
	runawayText = `"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!"`
)

func withSchemas(t *testing.T, c *Catalog, schemas map[string]string) (*Catalog, []string) {
	t.Helper()
	objects := &messages.Catalog{MessageTypes: map[string]messages.MessageType{}}
	for name, schema := range schemas {
		objects.MessageTypes[name] = messages.MessageType{Schema: messages.JSON(schema)}
	}
	next, refusal := c.With(objects)
	if refusal != nil {
		t.Fatal(refusal)
	}
	return next, next.Notes(objects)
}

func load(t *testing.T, c *Catalog, encoded []byte) *Catalog {
	t.Helper()
	loaded, err := c.Load(encoded)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func TestPatterns(t *testing.T) {
	t.Parallel()
	const (
		decimal  = `{"pattern":"^(?!^[-+.]*$)[+-]?0*\\d*\\.?\\d*$"}`
		names    = `{"patternProperties":{"^(?!_)":{"type":"integer"}}}`
		isRegex  = `{"$schema":"` + draft7 + `","format":"regex"}`
		tooLong  = `the pattern ` + runaway + ` takes too long`
		withName = `{` + runawayText + `:1}`
	)
	list := "[" + strings.Repeat(runawayText+",", 999) + "1]"
	for name, c := range map[string]struct{ schema, body, want string }{
		"a decimal":         {decimal, `"-1.50"`, ""},
		"not a decimal":     {decimal, `"-."`, "does not match pattern"},
		"names":             {names, `{"a":1,"_b":"x"}`, ""},
		"a matching name":   {names, `{"a":"x"}`, "want integer"},
		"shown as written":  {`{"pattern":"^.$"}`, `"ab"`, `pattern '^.$'`},
		"a mistake":         {`{"items":{"pattern":"(?!a"}}`, "1", "at '/items/pattern'"},
		"a mistaken name":   {`{"patternProperties":{"(?!a":{}}}`, "1", "missing closing )"},
		"the format regex":  {isRegex, `"(?!a)"`, ""},
		"not a regex":       {isRegex, `"(?!a"`, "not valid regex"},
		"runaway":           {`{"pattern":` + runaway + `}`, runawayText, tooLong},
		"under not":         {`{"not":{"pattern":` + runaway + `}}`, runawayText, tooLong},
		"under if":          {`{"if":{"pattern":` + runaway + `},"then":false}`, runawayText, tooLong},
		"on a name":         {`{"patternProperties":{` + runaway + `:false}}`, withName, tooLong},
		"in propertyNames":  {`{"propertyNames":{"not":{"pattern":` + runaway + `}}}`, withName, tooLong},
		"on each of a list": {`{"items":{"pattern":` + runaway + `}}`, list, tooLong},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantError(t, declareAndCheck(c.schema, c.body), c.want)
		})
	}
}

func TestBodiesShareTheTimeForPatterns(t *testing.T) {
	t.Parallel()
	c, _ := withSchemas(t, Empty(), map[string]string{"t": `{"pattern":` + runaway + `}`})
	good := &messages.Body{JSON: messages.JSON(`"a"`)}
	nearlyAll := cost{patternTime: messages.MaxPatternTime - time.Millisecond}
	batch := &Budget{cost: nearlyAll}
	commit := &commitBudget{cost: nearlyAll, request: batch}
	for _, step := range []struct {
		body      *messages.Body
		allowance *commitBudget
		want      string
	}{
		{&messages.Body{JSON: messages.JSON(runawayText)}, commit, "invalid_body"},
		{good, commit, "the bodies of its commit"},
		{good, &commitBudget{request: batch}, "busy"},
	} {
		refusal := c.checkBody("t", step.body, step.allowance)
		if refusal == nil || !strings.Contains(refusal.Error(), step.want) {
			t.Errorf("got %v, want %s", refusal, step.want)
		}
	}
	if refusal := c.CheckBody("t", good); refusal != nil {
		t.Errorf("a later request got %v", refusal)
	}
}

func TestStoredPatternsKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	const word = `{"pattern":"^\\S+$"}`
	format1 := []byte(`{"message_types":{` +
		`"code":{"validation":"json_schema","schema":{"pattern":"(?i)^[[:alpha:]]\\pL\\z"}},` +
		`"word":{"validation":"json_schema","schema":` + word + `}},"state":{"min_ttl":"1m","max_ttl":"30d"}}`)
	passes := func(c *Catalog, messageType, body string) bool {
		return c.CheckBody(messageType, &messages.Body{JSON: messages.JSON(body)}) == nil
	}
	// A no-break space is a space in ECMA-262 alone.
	readsRE2 := func(c *Catalog, messageType string) bool { return passes(c, messageType, `"a\u00a0b"`) }

	old := load(t, Empty(), format1)
	if !bytes.Equal(old.Encode(), format1) {
		t.Errorf("it is stored again as %s", old.Encode())
	}
	mixed, notes := withSchemas(t, old, map[string]string{"word": word, "twin": word})
	if len(old.Diff(mixed)) != 1 || len(notes) != 1 || !strings.Contains(notes[0], `"word", patterns are still`) {
		t.Errorf("changes %v, notes %q", old.Diff(mixed), notes)
	}
	dropped, refusal := mixed.Without(&messages.Drop{Kind: messages.KindMessageType, Name: "twin"})
	if refusal != nil || !readsRE2(dropped, "word") {
		t.Errorf("a drop beside it: %v", refusal)
	}
	for _, c := range []*Catalog{mixed, load(t, old, mixed.Encode()), load(t, Empty(), mixed.Encode())} {
		if !readsRE2(c, "word") || readsRE2(c, "twin") || !passes(c, "code", `"aä"`) || passes(c, "code", `"1ä"`) {
			t.Errorf("a pattern has changed its meaning in %s", c.Encode())
		}
	}
	changed, _ := withSchemas(t, mixed, map[string]string{"word": `{"title":"word","pattern":"^\\S+$"}`})
	if readsRE2(load(t, mixed, changed.Encode()), "word") {
		t.Error("a changed schema is still read as RE2")
	}
}

func TestUncheckedFormatsAreNoted(t *testing.T) {
	t.Parallel()
	const fields = `"properties":{"format":{"format":"email"},"b":{"format":"email"},"c":{"items":{"format":"iban"}}}`
	for schema, want := range map[string]string{
		`{` + fields + `}`: `In the schema of "t", format is not checked for "email", "iban": since draft 2019-09`,
		`{"$schema":"` + draft7 + `",` + fields + `}`:           `for "iban": its draft does not know it`,
		`{"$schema":"` + draft7 + `","format":"date"}`:          "",
		`{"properties":{"format":{"const":{"format":"date"}}}}`: "",
	} {
		_, notes := withSchemas(t, Empty(), map[string]string{"t": schema})
		if got := strings.Join(notes, "\n"); (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", schema, got, want)
		}
	}
	many := map[string]string{}
	for i := range messages.MaxNotes + 1 {
		many[fmt.Sprint("t", i)] = `{"format":"date"}`
	}
	_, notes := withSchemas(t, Empty(), many)
	if len(notes) != messages.MaxNotes || !strings.Contains(notes[len(notes)-1], "2 more") {
		t.Errorf("%d notes, ending in %q", len(notes), notes[len(notes)-1])
	}
}
