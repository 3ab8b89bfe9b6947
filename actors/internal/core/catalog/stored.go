package catalog

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/parley/parley/messages"
)

// storedCatalog is a catalog as the journal has it.
type storedCatalog struct {
	messages.Catalog
	// ECMAPatterns lists, in order, the message types whose patterns are ECMA-262. Format 1 lacks it,
	// and its patterns are RE2. They stay so until their schema changes, since the two read . and \s
	// differently, and an upgrade must not refuse a body that passed before.
	ECMAPatterns []string `json:"ecma_patterns,omitempty"`
}

// Load reads a catalog that [Catalog.Encode] wrote. It shares compiled schemas with c.
func (c *Catalog) Load(encoded []byte) (*Catalog, error) {
	var read storedCatalog
	if err := messages.Decode(encoded, &read); err != nil {
		return nil, fmt.Errorf("read catalog: %w", err)
	}
	loaded := index(read.Catalog, c)
	for name, v := range loaded.validators {
		_, ecma := slices.BinarySearch(read.ECMAPatterns, name)
		if keepsRE2 := !ecma && v.mayHavePatterns(); keepsRE2 != v.keepsRE2 {
			loaded.validators[name] = newValidator(v.MessageType, keepsRE2)
		}
	}
	return loaded, nil
}

// Encode returns the catalog as it is stored.
func (c *Catalog) Encode() []byte {
	written := storedCatalog{Catalog: c.declared}
	for name, v := range c.validators {
		if !v.keepsRE2 && v.mayHavePatterns() {
			written.ECMAPatterns = append(written.ECMAPatterns, name)
		}
	}
	slices.Sort(written.ECMAPatterns)
	return encode(written)
}

// mayHavePatterns looks for pattern and patternProperties without compiling the schema.
func (v *validator) mayHavePatterns() bool { return bytes.Contains(v.Schema, []byte(`"pattern`)) }
