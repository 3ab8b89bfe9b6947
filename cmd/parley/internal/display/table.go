package display

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// CellBytes is where long text is cut in a table.
const CellBytes = 120

// Table lines up cells in columns.
func Table(rows [][]string) []string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Plain(cell)
		}
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t")) // A Builder takes every write.
	}
	_ = columns.Flush()
	return strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
}

// TableOf has a row for each item, and no lines if there are none. An empty cell shows as -.
func TableOf[Item any](items []Item, header []string, row func(*Item) []string) []string {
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
	return Table(rows)
}
