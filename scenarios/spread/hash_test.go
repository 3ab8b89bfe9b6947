package spread

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/parley/parley/messages"
)

// The vectors were computed apart from this code. Stored groups depend on them.
func TestTheHashIsThatOfTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/routes.md")
	if err != nil {
		t.Fatal(err)
	}
	vector := regexp.MustCompile("\\| `(.+)` \\| `[0-9a-f]{16}` \\| (b\\d) \\| (b\\d) \\| (b\\d) \\|")
	rows := vector.FindAllStringSubmatch(string(page), -1)
	if len(rows) < 5 {
		t.Fatalf("the page has %d vectors", len(rows))
	}
	for _, row := range rows {
		for i, want := range row[2:] {
			brokers := []string{"b1", "b2", "b3", "b4"}[:i+2]
			sorted := messages.BrokerOf(row[1], brokers)
			slices.Reverse(brokers)
			if reversed := messages.BrokerOf(row[1], brokers); sorted != want || reversed != want {
				t.Errorf("among %v, %q is on %s or %s; want %s", brokers, row[1], sorted, reversed, want)
			}
		}
	}
}
