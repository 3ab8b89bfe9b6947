package main

import (
	"strings"

	"github.com/parley/parley/messages"
)

// headline is as much of a reason as goes in a table.
func headline(reason string) string {
	first, _ := messages.SplitReason(reason)
	return messages.Clip(first, cellBytes)
}

// quoteLines sets a user's lines behind a bar, so that none can pass for Parley's own.
func quoteLines(indent, text string) (lines []string) {
	for line := range strings.Lines(text) {
		// Go's stacks are indented with tabs, which would be escaped.
		words := strings.TrimLeft(line, "\t")
		lines = append(lines, strings.TrimRight(indent+"    | "+strings.Repeat("    ", len(line)-len(words))+words, " \n"))
	}
	return lines
}

// addReason adds all the lines of a reason, the first after a lead.
func (r *record) addReason(name, lead, reason string) {
	first, rest := messages.SplitReason(reason)
	r.add(name, lead+first)
	*r = append(*r, quoteLines("", rest)...)
}
