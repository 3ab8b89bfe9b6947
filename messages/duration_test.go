package messages_test

import (
	"testing"

	"github.com/parley/parley/messages"
)

func TestDurationsReadBack(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"0s": "0s", "250ms": "250ms", "90s": "1m30s", "10m": "10m", "1.5h": "1h30m", "10h": "10h", "1h10s": "1h0m10s",
		"24h": "1d", "30d": "30d", "0.5d": "12h", "1d12h": "36h", "36500d": "36500d", "never": "never",
	} {
		got, err := messages.ParseDuration(text)
		if err != nil || got.String() != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
		if again, err := messages.ParseDuration(want); err != nil || again != got {
			t.Errorf("%s reads back as %s, %v", want, again, err)
		}
	}
}

func TestBadDurations(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"", "0", "+0", "30", "1.5", "-1s", "-1d", "1d-1h", "1d5", "1d0", "d", "1..d", "1w", "1 h", "1,5h", "00:01:00",
		"40000d", "36500d2000h", "99999999999999999999d", "2562047h",
	} {
		if got, err := messages.ParseDuration(text); err == nil {
			t.Errorf("%q was read as %s", text, got)
		}
	}
}
