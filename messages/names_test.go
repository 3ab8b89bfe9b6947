package messages_test

import (
	"strings"
	"testing"

	"github.com/parley/parley/messages"
)

func TestNames(t *testing.T) {
	t.Parallel()
	longestName := strings.Repeat("ä", messages.MaxNameBytes/2)
	longestID := strings.Repeat("ä", messages.MaxIDBytes/2)
	for _, c := range []struct {
		what      string
		check     func(what, name string) *messages.Error
		good, bad []string
	}{
		{
			"service", messages.CheckServiceName,
			[]string{"orders", "//example.com/Orders", "注文", "a*", "Parley/x", longestName},
			[]string{
				"", "a b", "a\u00a0b", "a\r\n", "*", "a.>", "a..b", ".a", "a.", "parley/x", "\xff", longestName + "a",
			},
		},
		{
			"type", messages.CheckName,
			[]string{"an order", "a..b", "*"},
			[]string{"", "parley/end", "a\x1b", longestName + "a"},
		},
		{"handle", messages.CheckID, []string{"~t1", "a b\n*", longestID}, []string{"\xff", longestID + "a"}},
		{"group", messages.CheckChosenID, []string{"a~", "parley/x"}, []string{"~", "~gt1", longestID + "a"}},
	} {
		for _, name := range c.good {
			if refusal := c.check(c.what, name); refusal != nil {
				t.Errorf("%s %q: %v", c.what, name, refusal)
			}
		}
		for _, name := range c.bad {
			if refusal := c.check(c.what, name); refusal == nil || !strings.HasPrefix(refusal.Message, c.what) {
				t.Errorf("%s %q: got %v, want a refusal that names the field", c.what, name, refusal)
			}
		}
	}
}
