package display

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/parley/parley/messages"
)

// Record is lines of one name and value each.
type Record []string

// Add leaves out an empty value.
func (r *Record) Add(name, value string) {
	if value != "" {
		*r = append(*r, fmt.Sprintf("%-12s %s", name+":", value))
	}
}

// AddContent adds a message's headers and body.
func (r *Record) AddContent(headers messages.Headers, body messages.Body) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		r.Add("header", name+"="+headers[name])
	}
	r.Add("body", string(body.JSON))
	if body.Text != nil {
		r.Add("body_text", fmt.Sprintf("%q", *body.Text))
	}
	r.Add("body_base64", base64.StdEncoding.EncodeToString(body.Binary))
}

// AddReason adds all the lines of a reason, the first after a lead.
func (r *Record) AddReason(name, lead, reason string) {
	first, rest := messages.SplitReason(reason)
	r.Add(name, lead+first)
	*r = append(*r, QuoteLines("", rest)...)
}

// Headline is as much of a reason as goes in a table.
func Headline(reason string) string {
	first, _ := messages.SplitReason(reason)
	return messages.Clip(first, CellBytes)
}

// QuoteLines sets a user's lines behind a bar, so that none can pass for Parley's own.
func QuoteLines(indent, text string) (lines []string) {
	for line := range strings.Lines(text) {
		// Go's stacks are indented with tabs, which would be escaped.
		words := strings.TrimLeft(line, "\t")
		tabs := len(line) - len(words)
		lines = append(lines, strings.TrimRight(indent+"    | "+strings.Repeat("    ", tabs)+words, " \n"))
	}
	return lines
}
