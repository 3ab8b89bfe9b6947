package cli

import (
	"strings"
	"testing"
)

func TestCredentialsAreLeftOut(t *testing.T) {
	for urls, want := range map[string]string{
		"nats://a:1":                    "nats://a:1",
		"tls://shop:se@cret@a:1":        "tls://a:1",
		"a:1, token@b:2 ws://token@c:3": "a:1, b:2 ws://c:3",
		"a:1,tls://shop:se/cret@b:2":    "b:2",
		"nats://shop:se,cr,et@b:2":      "b:2",
		"nats://shop:se cr/et@b:2":      "b:2",
		"shop:se://cret@a:1":            "a:1",
	} {
		if got := WithoutCredentials(urls); got != want {
			t.Errorf("%s gives %s; want %s", urls, got, want)
		}
	}
	if got := listServers([]string{"nats://a:1", "nats://shop:secret@b:2"}); got != "nats://a:1, nats://b:2" {
		t.Errorf("the servers are listed as %s", got)
	}
}

func TestNoPartOfAPasswordThatBreaksItsURLIsPrinted(t *testing.T) {
	for _, separator := range []string{",", " ", "/", "?", "#", "%"} {
		for _, first := range []string{"FIRST", "54321"} {
			if first == "54321" && strings.ContainsAny(separator, ", ") {
				continue // That is a list of two sound URLs.
			}
			server := "nats://localhost:" + first + separator + "SECOND@127.0.0.1:1"
			g := Globals{Server: server, WithoutSelectedContext: true}
			_, err := g.Connect()
			if err == nil {
				t.Fatalf("%s was taken", server)
			}
			said := err.Error()
			if strings.Contains(said, first) || strings.Contains(said, "SE") || !strings.Contains(said, "--password") {
				t.Errorf("%s gives: %s", server, said)
			}
		}
	}
}
