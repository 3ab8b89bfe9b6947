package declare

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/messages"
)

// The keywords of JSON Schema that can refuse a body, by what they hold.
var (
	keywordsOfSchemas = strings.Fields(`additionalItems additionalProperties allOf anyOf contains else if items not
		oneOf prefixItems propertyNames then unevaluatedItems unevaluatedProperties`)
	keywordsOfNames  = strings.Fields(`$defs definitions dependencies dependentSchemas patternProperties properties`)
	keywordsOfValues = strings.Fields(`$ref const dependentRequired enum exclusiveMaximum exclusiveMinimum maxContains
		maximum maxItems maxLength maxProperties minContains minimum minItems minLength minProperties multipleOf
		pattern required type uniqueItems`)
	schemaKeywords = slices.Concat(keywordsOfSchemas, keywordsOfNames, keywordsOfValues)
)

// noteKeywordTypos tells of near misses of keywords, since a schema passes over what it does not know.
func noteKeywordTypos(g *cli.Globals, types map[string]messages.MessageType) {
	for _, name := range slices.Sorted(maps.Keys(types)) {
		var schema any
		_ = json.Unmarshal(types[name].Schema, &schema) // It may have none.
		for _, typo := range keywordTypos(schema) {
			g.Note("In the schema of %s, %s", messages.Quote(name), typo)
		}
	}
}

// keywordTypos looks only where keywords belong, and so not at names of properties or at values.
func keywordTypos(schema any) (typos []string) {
	list, _ := schema.([]any)
	for _, each := range list {
		typos = append(typos, keywordTypos(each)...)
	}
	object, _ := schema.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		switch {
		case slices.Contains(keywordsOfSchemas, key):
			typos = append(typos, keywordTypos(object[key])...)
		case slices.Contains(keywordsOfNames, key):
			named, _ := object[key].(map[string]any)
			for _, name := range slices.Sorted(maps.Keys(named)) {
				typos = append(typos, keywordTypos(named[name])...)
			}
		case !slices.Contains(keywordsOfValues, key):
			if meant := meantKeyword(key); meant != "" {
				const text = "%s is no keyword and checks nothing; did you mean %q?"
				typos = append(typos, fmt.Sprintf(text, messages.Quote(key), meant))
			}
		}
	}
	return typos
}

func meantKeyword(key string) string {
	key = strings.ToLower(messages.Clip(key, messages.MaxNameBytes))
	for edits := range 3 {
		for _, keyword := range schemaKeywords {
			// A short keyword is an edit or two away from many words.
			mayBeMeant := edits <= len(keyword)/4 && !strings.HasPrefix(key, "x-")
			if mayBeMeant && levenshtein.ComputeDistance(key, strings.ToLower(keyword)) == edits {
				return keyword
			}
		}
	}
	return ""
}
