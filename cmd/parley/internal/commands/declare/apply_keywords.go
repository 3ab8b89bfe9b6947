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
	keywordsOfSchemas = strings.Fields(`additionalItems additionalProperties allOf anyOf contains else if items not oneOf prefixItems
		propertyNames then unevaluatedItems unevaluatedProperties`)
	keywordsOfNames  = strings.Fields(`$defs definitions dependencies dependentSchemas patternProperties properties`)
	keywordsOfValues = strings.Fields(`$ref const dependentRequired enum exclusiveMaximum exclusiveMinimum maxContains maximum maxItems
		maxLength maxProperties minContains minimum minItems minLength minProperties multipleOf pattern required type uniqueItems`)
	schemaKeywords = slices.Concat(keywordsOfSchemas, keywordsOfNames, keywordsOfValues)
)

// noteKeywordSlips tells of near misses of keywords, since a schema passes over what it does not know.
func noteKeywordSlips(g *cli.Globals, types map[string]messages.MessageType) {
	for _, name := range slices.Sorted(maps.Keys(types)) {
		var schema any
		_ = json.Unmarshal(types[name].Schema, &schema) // It may have none.
		for _, slip := range keywordSlips(schema) {
			g.Note("In the schema of %s, %s", messages.Quote(name), slip)
		}
	}
}

// keywordSlips looks only where keywords belong, and so not at names of properties or at values.
func keywordSlips(schema any) (slips []string) {
	list, _ := schema.([]any)
	for _, each := range list {
		slips = append(slips, keywordSlips(each)...)
	}
	object, _ := schema.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		switch {
		case slices.Contains(keywordsOfSchemas, key):
			slips = append(slips, keywordSlips(object[key])...)
		case slices.Contains(keywordsOfNames, key):
			named, _ := object[key].(map[string]any)
			for _, name := range slices.Sorted(maps.Keys(named)) {
				slips = append(slips, keywordSlips(named[name])...)
			}
		case !slices.Contains(keywordsOfValues, key):
			if meant := meantKeyword(key); meant != "" {
				slips = append(slips, fmt.Sprintf("%s is no keyword and checks nothing; did you mean %q?", messages.Quote(key), meant))
			}
		}
	}
	return slips
}

func meantKeyword(key string) string {
	key = strings.ToLower(messages.Clip(key, messages.MaxNameBytes))
	for edits := range 3 {
		for _, keyword := range schemaKeywords {
			// A short keyword is an edit or two away from many words.
			if edits <= len(keyword)/4 && !strings.HasPrefix(key, "x-") && levenshtein.ComputeDistance(key, strings.ToLower(keyword)) == edits {
				return keyword
			}
		}
	}
	return ""
}
