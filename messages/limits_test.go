package messages_test

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

var limitUnits = map[string]int64{
	"": 1, "bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20,
	"microseconds": int64(time.Microsecond), "milliseconds": int64(time.Millisecond), "second": int64(time.Second),
	"seconds": int64(time.Second), "days": int64(24 * time.Hour),
	"minute": int64(time.Minute), "minutes": int64(time.Minute), "hour": int64(time.Hour),
	"day": int64(24 * time.Hour), "years": int64(365 * 24 * time.Hour),
}

func TestTheManualHasEveryLimit(t *testing.T) {
	page, err := os.ReadFile("../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	values := limitValues(t)
	shown := map[string]bool{}
	limitRow := regexp.MustCompile("(?m)^\\| [^|]+ \\| ([0-9,]+) ?(\\w*) \\| [^|]+ \\| `([\\w.]+)` \\|$")
	for _, row := range limitRow.FindAllStringSubmatch(string(page), -1) {
		number, _ := strconv.ParseInt(strings.ReplaceAll(row[1], ",", ""), 10, 64)
		shown[row[3]] = true
		if number*limitUnits[row[2]] != values[row[3]] {
			t.Errorf("%s is %d, but the manual says %s %s", row[3], values[row[3]], row[1], row[2])
		}
	}
	wholeRows := regexp.MustCompile("(?m)^\\| [^|]+ \\| [0-9].*` \\|$").FindAll(page, -1)
	if rows := strings.Count(string(page), "\n| ") - 1; rows != len(wholeRows) {
		t.Error("a row has no number, or no name in limits.go")
	}
	for name := range values {
		if (strings.HasPrefix(name, "Max") || strings.HasPrefix(name, "Limits.")) && !shown[name] {
			t.Errorf("docs/limits.md has no row for %s", name)
		}
	}
}

// limitValues returns the constants of limits.go, and the limits that follow from the default max_payload.
func limitValues(t *testing.T) map[string]int64 {
	t.Helper()
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range []string{"limits.go", "duration.go"} {
		file, err := parser.ParseFile(positions, name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	// The constants need none of the package's other files, whose absence gives errors.
	config := types.Config{Importer: importer.Default(), IgnoreFuncBodies: true, Error: func(error) {}}
	checked, _ := config.Check("messages", positions, files, nil)
	values := map[string]int64{}
	for _, name := range checked.Scope().Names() {
		limit, isConstant := checked.Scope().Lookup(name).(*types.Const)
		if isConstant && positions.File(limit.Pos()).Name() == "limits.go" {
			values[name], _ = constant.Int64Val(limit.Val())
		}
	}
	limits := messages.Limits{PayloadBytes: messages.EmbeddedMaxPayloadBytes}
	for name, value := range map[string]int{
		"BodyBytes":     limits.BodyBytes(),
		"RequestBytes":  limits.RequestBytes(),
		"CatalogBytes":  limits.CatalogBytes(),
		"BatchRequests": limits.BatchRequests(),
		"ReplyBytes":    limits.ReplyBytes(),
		"RunValueBytes": limits.RunValueBytes(),
	} {
		values[fmt.Sprint("Limits.", name)] = int64(value)
	}
	return values
}
