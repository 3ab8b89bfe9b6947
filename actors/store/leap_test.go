package store_test

import (
	"errors"
	"testing"
	"time"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// names are what one round of work is given, none of which may ever stand for another round.
type names struct {
	keyVersion, stateVersion uint64
	dialog, message, tx      string
}

func increment(ifVersion *uint64) messages.StateCommand {
	const hour = messages.Duration(time.Hour)
	return messages.StateCommand{Command: messages.Increment, Key: "k", TTL: hour, IfVersion: ifVersion}
}

// round leaves a key and a group's state changed, and no message waiting.
func (s *site) round(t *testing.T) names {
	t.Helper()
	must(s.a.Commit(t.Context(), messages.Commit{Ops: []messages.Op{
		{Kind: messages.OpSetState, Group: "g", StateCommand: messages.StateCommand{Value: messages.JSON("1")}},
		{Kind: messages.OpPost, To: "a", ToGroup: "g"},
	}}))
	delivery := must(s.a.Receive(t.Context(), messages.Receive{Group: "g"}))[0]
	must(s.a.Commit(t.Context(), messages.Commit{Tx: delivery.Tx}))
	message := delivery.Messages[0]
	keyVersion := must(s.a.State(t.Context(), increment(nil))).Version
	return names{keyVersion, delivery.Version, message.Dialog, message.ID, delivery.Tx}
}

func (n names) sharesAnyWith(other names) bool {
	return n.keyVersion == other.keyVersion || n.stateVersion == other.stateVersion ||
		n.dialog == other.dialog || n.message == other.message || n.tx == other.tx
}

func TestNoRestoreGivesOutANameAgainWhateverTheBackupsClock(t *testing.T) {
	t.Parallel()
	for _, year := range []int{2001, 2200} {
		clock := actors.NewManualClock(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC))
		s := newSite(t, actors.Config{Clock: clock})
		given := []names{s.round(t)}
		file := s.backup(t, true)
		given = append(given, s.round(t))
		// The first backup is restored twice, and then a backup of the restored broker.
		for i := range 3 {
			dir := t.TempDir()
			check(t, restore(t, file, dir))
			s = must(start(t, actors.Config{DataDir: dir}))
			fresh := s.round(t)
			for _, stale := range given {
				_, err := s.a.State(t.Context(), increment(&stale.keyVersion))
				wentBack := fresh.keyVersion < stale.keyVersion
				if fresh.sharesAnyWith(stale) || wentBack || !errors.Is(err, messages.Conflict) {
					t.Errorf("in %d, restore %d gives %+v after %+v, whose version gets %v", year, i, fresh, stale, err)
				}
			}
			given = append(given, fresh)
			if i == 1 {
				check(t, s.Snapshot(t.Context()))
				file = s.backup(t, false)
				given = append(given, s.round(t))
			}
			check(t, s.Verify(t.Context()))
			check(t, s.Stop())
		}
	}
}

func TestSecretsStayMaskedAndKeysFindTheirPositionsAfterARestore(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, restore(t, newSite(t, actors.Config{}).backup(t, true), dir))
	s := must(start(t, actors.Config{DataDir: dir}))
	must(s.a.State(t.Context(), increment(nil)))
	position := must(s.admin.Keys(t.Context(), messages.KeysQuery{Name: "a"})).Keys[0].Position
	if latest := must(s.admin.Status(t.Context(), messages.StatusQuery{})).Position; position != latest {
		t.Errorf("the key was changed at position %d; want %d", position, latest)
	}
	secret := increment(nil)
	secret.Secret = true
	must(s.a.State(t.Context(), secret))
	moment := must(replay.New(s.Journal(), messages.DefaultBroker).At(t.Context(), replay.AtPosition(position)))
	if key := must(moment.Keys(t.Context(), messages.KeysQuery{Name: "a"})).Keys[0]; key.Value != nil {
		t.Errorf("the value from before the key became secret is shown: %s", key.Value)
	}
}

func TestOnlyTheSameMessageHasTheSameIDOnAForkOrAnotherBroker(t *testing.T) {
	t.Parallel()
	clock := actors.NewManualClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	// Each posts a message, and returns the ids of all that wait.
	post := func(broker *actors.Broker) (ids []string) {
		conn := must(broker.Connect())
		post := messages.Op{Kind: messages.OpPost, To: "a", ToGroup: "g"}
		must(client.New(conn, "a").Commit(t.Context(), messages.Commit{Ops: []messages.Op{post}}))
		peeked := must(client.NewAdmin(conn).Peek(t.Context(), messages.PeekQuery{Service: "a"}))
		for _, message := range peeked.Groups[0].Messages {
			ids = append(ids, message.ID)
		}
		return ids
	}
	s := newSite(t, actors.Config{Clock: clock})
	first := post(s.Broker)[0]
	if other := post(newSite(t, actors.Config{Clock: clock}).Broker)[0]; other == first {
		t.Errorf("two brokers give the id %s", first)
	}
	position := must(s.admin.Status(t.Context(), messages.StatusQuery{})).Position
	original := store.Connect(s.admin, messages.DefaultBroker)
	fork := must(actors.Fork(t.Context(), original, actors.ForkConfig{Position: position, Logger: quiet}))
	defer func() { check(t, fork.Stop()) }()
	if forked, original := post(fork), post(s.Broker); forked[0] != first || forked[1] == original[1] {
		t.Errorf("the fork has the ids %v, and the original %v", forked, original)
	}
}
