package display

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/goccy/go-json/jsontext"

	"github.com/parley/parley/messages"
)

// Diff shows the lines in which two JSON values differ. Either may be nil.
func Diff(before, after messages.JSON) ([]string, error) {
	var texts [2]string
	for i, object := range []messages.JSON{before.Clone(), after.Clone()} {
		if object != nil {
			if err := object.Indent(jsontext.WithIndent("  ")); err != nil {
				return nil, err
			}
			texts[i] = string(object) + "\n"
		}
	}
	diff, err := udiff.ToUnifiedDiff("", "", texts[0], udiff.Lines(texts[0], texts[1]), udiff.DefaultContextLines)
	if err != nil {
		return nil, err
	}
	marks := map[udiff.OpKind]string{udiff.Delete: "  - ", udiff.Insert: "  + ", udiff.Equal: "    "}
	var lines []string
	for i, hunk := range diff.Hunks {
		if i > 0 {
			lines = append(lines, "    ...")
		}
		for _, line := range hunk.Lines {
			lines = append(lines, marks[line.Kind]+strings.TrimSuffix(line.Content, "\n"))
		}
	}
	return lines, nil
}
