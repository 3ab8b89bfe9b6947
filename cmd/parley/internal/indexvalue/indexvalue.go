// Package indexvalue reads the value that a person types to find groups by an index.
package indexvalue

import (
	"strings"

	"github.com/parley/parley/messages"
)

// Parse takes a JSON string, number or boolean as that, and anything else as text.
func Parse(text string) (messages.JSON, error) {
	value := messages.JSON(text)
	// An index holds no null, list or object.
	if messages.CheckJSON(value) == nil && !strings.ContainsRune("n[{", rune(value.Kind())) {
		return value, nil
	}
	return messages.Encode(text)
}
