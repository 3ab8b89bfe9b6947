package replay

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Mermaid returns the trace as the source of a Mermaid sequence diagram.
func (t *Trace) Mermaid() string {
	var source strings.Builder
	source.WriteString("sequenceDiagram\n")
	for i, name := range t.Participants {
		fmt.Fprintf(&source, "    participant p%d as %s\n", i, mermaidText(name))
	}
	for _, step := range t.Steps {
		to := slices.Index(t.Participants, step.To)
		label := mermaidText(step.Label)
		if step.From == "" {
			fmt.Fprintf(&source, "    Note over p%d: %s\n", to, label)
		} else {
			fmt.Fprintf(&source, "    p%d->>p%d: %s\n", slices.Index(t.Participants, step.From), to, label)
		}
	}
	return source.String()
}

// mermaidText writes as an entity all that could be syntax, markup, a formula or a directive.
func mermaidText(text string) string {
	var safe strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsLetter(r), unicode.IsDigit(r), strings.ContainsRune(" .,-/~", r):
			safe.WriteRune(r)
		case unicode.IsGraphic(r):
			fmt.Fprintf(&safe, "#%d;", r)
		default:
			fmt.Fprintf(&safe, "#%d;u%04x", '\\', r)
		}
	}
	return safe.String()
}
