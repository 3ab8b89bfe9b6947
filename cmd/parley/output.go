package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/parley/parley/messages"
)

// plain makes users' text safe for a terminal. It escapes, as JSON does, whatever could move the
// cursor, start a line or reorder the text, so JSON stays valid and keeps its meaning.
func plain(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// printLines writes lines to standard output in one piece, each made safe by [plain].
func printLines(lines ...string) error {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(plain(line) + "\n")
	}
	if _, err := os.Stdout.WriteString(text.String()); err != nil {
		return fmt.Errorf("print the result: %w", err)
	}
	return nil
}

// show prints a command's result: value under --json, else the lines.
func show[T any](g *globals, value T, lines ...string) error {
	if !g.JSON {
		return printLines(lines...)
	}
	encoded, err := messages.EncodeSorted(value)
	if err != nil {
		return fmt.Errorf("encode the result: %w", err)
	}
	return printLines(string(encoded))
}

// report tells on standard error why a command failed.
func (g *globals) report(err error) {
	line := "parley: " + oneLine(err)
	if g.JSON {
		failure := messages.Error{Code: "failed"} // Unless it is a refusal.
		if refusal, ok := errors.AsType[*messages.Error](err); ok {
			failure = *refusal
		}
		failure.Message = strings.ToValidUTF8(strings.TrimPrefix(err.Error(), string(failure.Code)+": "), "\uFFFD")
		if encoded, err := messages.Encode(messages.Refusal{Error: &failure}); err == nil {
			line = string(encoded)
		}
	}
	fmt.Fprintln(os.Stderr, plain(line))
}

func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }

// table lines up cells in columns.
func table(rows [][]string) []string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = plain(cell)
		}
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t")) // A Builder takes every write.
	}
	_ = columns.Flush()
	return strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
}

// tableOf has a row for each item, and no lines if there are none. An empty cell shows as -.
func tableOf[Item any](items []Item, header []string, row func(*Item) []string) []string {
	if len(items) == 0 {
		return nil
	}
	rows := [][]string{header}
	for i := range items {
		cells := row(&items[i])
		for j, cell := range cells {
			if cell == "" {
				cells[j] = "-"
			}
		}
		rows = append(rows, cells)
	}
	return table(rows)
}

// counted gives "1 key" or "2 keys".
func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

// cellBytes is where long text is cut in a table.
const cellBytes = 120

// moment spells a time, or nothing for none.
func moment(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339)
}

// waited spells the age of the oldest of depth messages, or nothing if there are none.
func waited(depth int, oldest messages.Duration) string {
	if depth == 0 {
		return ""
	}
	return time.Duration(oldest).Round(time.Second).String()
}

// record is lines of one name and value each.
type record []string

// add leaves out an empty value.
func (r *record) add(name, value string) {
	if value != "" {
		*r = append(*r, fmt.Sprintf("%-12s %s", name+":", value))
	}
}

func (r *record) addContent(headers messages.Headers, body messages.Body) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		r.add("header", name+"="+headers[name])
	}
	r.add("body", string(body.JSON))
	if body.Text != nil {
		r.add("body_text", fmt.Sprintf("%q", *body.Text))
	}
	r.add("body_base64", base64.StdEncoding.EncodeToString(body.Binary))
}

// note tells a person something that is no part of the result.
func note(format string, args ...any) { fmt.Fprintln(os.Stderr, plain(fmt.Sprintf(format, args...))) }
