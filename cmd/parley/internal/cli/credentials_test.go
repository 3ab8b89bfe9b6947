package cli

import "testing"

func TestCredentialsAreLeftOut(t *testing.T) {
	for urls, want := range map[string]string{
		"nats://a:1":                    "nats://a:1",
		"tls://shop:se@cret@a:1":        "tls://a:1",
		"a:1, token@b:2 ws://token@c:3": "a:1, b:2 ws://c:3",
		"a:1,tls://shop:se/cret@b:2":    "a:1,tls://b:2",
		"shop:se://cret@a:1":            "a:1",
	} {
		if got := WithoutCredentials(urls); got != want {
			t.Errorf("%s gives %s; want %s", urls, got, want)
		}
	}
	if got := listServers([]string{"nats://a:1", "nats://shop:se cret@b:2"}); got != "nats://a:1, b:2" {
		t.Errorf("the servers are listed as %s", got)
	}
}
