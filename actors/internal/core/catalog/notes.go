package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/parley/parley/messages"
)

// draft7 is the newest version of JSON Schema in which a format refuses a body.
const draft7 = "http://json-schema.org/draft-07/schema#"

// Notes tells where the schemas among objects, which are part of c, check less than they seem to.
func (c *Catalog) Notes(objects *messages.Catalog) (notes []string) {
	for _, name := range slices.Sorted(maps.Keys(objects.MessageTypes)) {
		for _, note := range c.validators[name].notes() {
			notes = append(notes, fmt.Sprintf("In the schema of %s, %s", messages.Quote(name), note))
		}
	}
	if len(notes) > messages.MaxNotes {
		const kept = messages.MaxNotes - 1
		rest := fmt.Sprintf("There are %d more notes; apply fewer types to see them.", len(notes)-kept)
		notes = append(notes[:kept], rest)
	}
	return notes
}

func (v *validator) notes() (notes []string) {
	if v.Schema == nil {
		return nil
	}
	schema, err := v.copies.first()
	if err != nil {
		return nil
	}
	if formats := quoteAll(schema.uncheckedFormats); formats != "" {
		advice := `its draft does not know it, or a "$ref" beside it hides it. Give a pattern`
		if schema.root.DraftVersion >= 2019 {
			advice = `since draft 2019-09 it only annotates. Give a pattern, or for a standard format "$schema": ` +
				messages.Quote(draft7)
		}
		notes = append(notes, fmt.Sprintf("format is not checked for %s: %s.", formats, advice))
	}
	if v.keepsRE2 && schema.hasPatterns {
		notes = append(notes,
			"patterns are still read as RE2, as when it was stored. Any change to it makes them ECMA-262.")
	}
	return notes
}

func quoteAll(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for i, name := range names {
		names[i] = messages.Quote(name)
	}
	return messages.Clip(strings.Join(names, ", "), messages.MaxReasonBytes)
}
