package bundle_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/bundle"
)

var limits = messages.Limits{PayloadBytes: messages.EmbeddedMaxPayloadBytes}

func Example() {
	var calls bundle.Builder
	calls.Add(bundle.Item{Reply: "_INBOX.a.1", Data: []byte("tea")}, limits)
	calls.Add(bundle.Item{Reply: "_INBOX.a.2", Data: []byte("milk")}, limits)
	items, _ := bundle.Read(calls.Take("parley.main.call.orders").Data)
	for _, item := range items {
		fmt.Println(string(item.Data), item.Reply, bundle.Inbox(item.Reply))
	}
	// Output:
	// tea _INBOX.a.1 _INBOX.a.~
	// milk _INBOX.a.2 _INBOX.a.~
}

func TestAFullBundleIsStillRead(t *testing.T) {
	for _, item := range []bundle.Item{
		{Reply: "_a", Data: []byte{}},
		{Reply: "_a", Header: nats.Header{"A": {"1", strings.Repeat("2", 999)}}, Data: []byte("body")},
	} {
		var builder bundle.Builder
		var want []bundle.Item
		for builder.Add(item, limits) {
			want = append(want, item)
		}
		got, err := bundle.Read(builder.Take("s").Data)
		if diff := cmp.Diff(want, got); err != nil || diff != "" || len(want) < 2 {
			t.Errorf("%d items give %v: %s", len(want), err, diff)
		}
	}
}

func TestABadBundleIsRefused(t *testing.T) {
	for data, want := range map[string]string{
		"{}":                                "does not start",
		"\xc1\xa2_a\x80\xc4\x09short":       "too few bytes",
		"\xc1\xa2_a\xdf\xff\xff\xff\xff":    "over 64 headers",
		"\xc1\xa2_a\x81\xa0\xa1v\xc4\x00":   "could not carry",
		"\xc1\xa2_a\x81\xa1k\xa1\n\xc4\x00": "could not carry",
		"\xc1" + strings.Repeat("\xa0\x80\xc4\x00", bundle.MaxItems+1): "over 1024 items",
	} {
		if _, err := bundle.Read([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gives %v; want %q", data, err, want)
		}
	}
}
