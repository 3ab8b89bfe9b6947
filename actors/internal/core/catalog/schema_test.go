package catalog

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parley/parley/actors/internal/core/pattern"
	"github.com/parley/parley/messages"
)

// declareAndCheck returns the refusal of the schema, or else that of the body.
func declareAndCheck(schema, body string) error {
	types := map[string]messages.MessageType{"t": {Schema: messages.JSON(schema)}}
	c, refusal := Empty().With(&messages.Catalog{MessageTypes: types})
	if refusal == nil {
		refusal = c.CheckBody("t", &messages.Body{JSON: messages.JSON(body)})
	}
	if refusal == nil {
		return nil
	}
	return refusal
}

func TestNothingIsLoaded(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(path, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		t.Errorf("%s was fetched", request.URL)
	}))
	defer server.Close()
	for _, place := range []string{path, "file://" + filepath.ToSlash(path), server.URL + "/schema.json"} {
		for _, form := range []string{`{"$ref":%q}`, `{"$dynamicRef":%q}`, `{"$id":%q,"items":{"$ref":"other.json"}}`} {
			wantError(t, declareAndCheck(fmt.Sprintf(form, place), "1"), "loads no file or URL")
		}
		wantError(t, declareAndCheck(fmt.Sprintf(`{"$schema":%q}`, place), "1"), `the schema of "t"`)
		document := fmt.Sprintf(`<!DOCTYPE a SYSTEM %q [<!ENTITY e SYSTEM %[1]q>]><a>&e;</a>`, place)
		wantError(t, checkXML(&messages.Body{Text: &document}), "")
	}
}

// doubling returns definitions in which d0 applies the last one 2^60 times.
func doubling(keyword, last string) string {
	const levels = 60
	var definitions strings.Builder
	for i := range levels {
		fmt.Fprintf(&definitions, `"d%d":{%q:[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[3]d"}]},`, i, keyword, i+1)
	}
	return fmt.Sprintf(`"$defs":{%s"d%d":%s}`, &definitions, levels, last)
}

func TestSchemas(t *testing.T) {
	t.Parallel()
	const draft7, costly = `"$schema":"http://json-schema.org/draft-07/schema#"`, "too many steps"
	deep := strings.Repeat("[", messages.MaxDepth-1) + "1" + strings.Repeat("]", messages.MaxDepth-1)
	for name, c := range map[string]struct{ schema, body, want string }{
		"every digit counts":     {`{"maximum":9007199254740992}`, "9007199254740993", "maximum"},
		"decimals are exact":     {`{"multipleOf":0.01}`, "19.99", ""},
		"false":                  {`false`, "1", "false schema"},
		"format only annotates":  {`{"format":"date"}`, `"soon"`, ""},
		"format in draft 7":      {`{` + draft7 + `,"format":"date"}`, `"soon"`, "not valid date"},
		"mistake in draft 7":     {`{` + draft7 + `,"required":"a"}`, "1", "at '/required'"},
		"mistake in a subschema": {`{"items":{"type":"text"}}`, "1", "at '/items/type'"},
		"cycle":                  {`{"$ref":"#"}`, "1", "cycle"},
		"huge number in body":    {`{"type":"integer"}`, "[1e999999999]", "digits"},
		"tiny number in body":    {`{"type":"integer"}`, "1e-99999999999999999999", "digits"},
		"huge number in schema":  {`{"maximum":1e999999999}`, "1", "digits"},
		"backtracking pattern":   {`{"pattern":"^(a+)+$"}`, `"` + strings.Repeat("a", 100) + `!"`, "does not match"},
		"doubling allOf":         {`{"$ref":"#/$defs/d0",` + doubling("allOf", "true") + `}`, "1", costly},
		"doubling under not":     {`{"not":{"$ref":"#/$defs/d0"},` + doubling("anyOf", "false") + `}`, "1", costly},
		"deep body":              {`{"items":{"$ref":"#"}}`, deep, ""},
		"deep schema":            {strings.Repeat(`{"items":`, 300) + "true" + strings.Repeat("}", 300), "1", ""},
		"most subschemas":        {`{"allOf":[` + strings.Repeat("{},", messages.MaxSubschemas-2) + "{}]}", "1", ""},
		"doubling in draft 7": {
			`{` + draft7 + `,"$ref":"#/$defs/d0",` + doubling("allOf", "true") + `}`, "1", costly,
		},
		"doubling by the body": {
			`{"type":"array","oneOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"}}]}`, deep, costly,
		},
		"long body": {
			`{"items":{"anyOf":[{"minimum":2},{"maximum":1}]}}`, "[" + strings.Repeat("1,", 50_000) + "1]", "",
		},
		"too many subschemas": {
			`{"allOf":[` + strings.Repeat("true,", messages.MaxSubschemas) + "{}]}", "1", "the limit is",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantError(t, declareAndCheck(c.schema, c.body), c.want)
		})
	}
}

func TestEachCheckHasItsOwnBudget(t *testing.T) {
	t.Parallel()
	text := `{"items":{"$ref":"#/$defs/d0"},` + doubling("allOf", "true") + `}`
	schema, err := compileSchema([]byte(text), pattern.Compile)
	if err != nil {
		t.Fatal(err)
	}
	wantError(t, checkSchema(schema, []byte("[1]"), &commitBudget{request: &Budget{}}), "too many steps")
	wantError(t, checkSchema(schema, []byte("[]"), &commitBudget{request: &Budget{}}), "")
}

func TestStepsAreDearerOnALongString(t *testing.T) {
	t.Parallel()
	schema := `{"allOf":[` + strings.Repeat(`{"type":"string"},`, 2999) + `{}]}`
	wantError(t, declareAndCheck(schema, `"`+strings.Repeat("x", 1000)+`"`), "")
	wantError(t, declareAndCheck(schema, `"`+strings.Repeat("x", 1<<20)+`"`), "too many steps")
}
