package console_test

import (
	"testing"

	"github.com/parley/parley/cmd/parley/internal/console"
)

func TestOnlyAHostThatABrowserCanSendIsTaken(t *testing.T) {
	for given, want := range map[string]string{
		"example.com": "example.com", "example.com:8443": "example.com", "example.com.": "example.com",
		"::1": "::1", "[::1]:8443": "::1",
		"": "", "https://example.com": "", "example.com/parley": "", "*.example.com": "", "example.com:port": "",
	} {
		if got, err := console.HostName(given); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v; want %q", given, got, err, want)
		}
	}
}
