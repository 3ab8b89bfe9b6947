package faults

import (
	"bytes"
	"slices"
	"testing"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// A small commit is written so fast that a kill seldom falls between an early reply and the write.
// A large one leaves that gap wide open.
func TestLargeCommitSurvivesKillAtItsReply(t *testing.T) {
	t.Parallel()
	const rounds, posts = 3, 2
	server := serve(t, messages.Catalog{Services: map[string]messages.Service{"archive": {}}})
	archive := client.New(connect(t, server), "archive")
	for round := range byte(rounds) {
		body := bytes.Repeat([]byte{round}, 1<<20)
		post := messages.Op{Kind: messages.OpPost, To: "archive", ToGroup: "files", Body: messages.Body{Binary: body}}
		_, err := archive.Commit(patient(t), messages.Commit{Ops: slices.Repeat([]messages.Op{post}, posts)})
		must(t, err)
		server.Kill()
		server.Start()

		deliveries, err := archive.Receive(patient(t), messages.Receive{Max: new(posts + 1)})
		must(t, err)
		if len(deliveries) != 1 || len(deliveries[0].Messages) != posts {
			t.Fatalf("round %d: the acknowledged posts are not there, once each", round)
		}
		for _, message := range deliveries[0].Messages {
			if !bytes.Equal(message.Binary, body) {
				t.Errorf("round %d: a body has changed", round)
			}
		}
		_, err = archive.Commit(patient(t), messages.Commit{Tx: deliveries[0].Tx})
		must(t, err)
	}
	server.Restart()
	if left := totals(t, connect(t, server)); left.Messages != 0 {
		t.Errorf("%d consumed messages came back", left.Messages)
	}
}
