package storage

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
	"github.com/parley/parley/scenarios/internal/process"
)

// person is data that is to be erased. Each text is random, so that compression leaves it as it is.
type person struct{ body, value, key, group, state string }

func newPerson() person {
	text := func() string { return base64.RawURLEncoding.EncodeToString(noise(48)) }
	return person{body: text(), value: text(), key: text(), group: text(), state: text()}
}

// traces has pieces of each text, since a store shortens a key by the start that it shares with another.
func (p person) traces() map[string][]byte {
	middle := func(text string) []byte { return []byte(text[24:40]) }
	return map[string][]byte{
		"body": middle(p.body), "value": middle(p.value), "key": middle(p.key),
		"group name": middle(p.group), "group state": middle(p.state),
	}
}

// ask sends a request without an id, whose reply is then not kept.
func ask[Reply any](t *testing.T, conn *nats.Conn, verb messages.Verb, format string, args ...any) (reply Reply) {
	t.Helper()
	subject := messages.Subjects(messages.DefaultBroker).API(verb, "a")
	answer, err := conn.Request(subject, fmt.Appendf(nil, format, args...), load.Patience)
	check(t, err)
	if answer.Header.Get(messages.HeaderErrorCode) != "" {
		t.Fatalf("%s was refused: %s", verb, answer.Data)
	}
	check(t, json.Unmarshal(answer.Data, &reply))
	return reply
}

func (p person) store(t *testing.T, conn *nats.Conn) {
	t.Helper()
	ask[messages.Reply](t, conn, messages.VerbCommit, `{"ops":[
		{"op":"post","to":"a","to_group":%q,"body":%q},
		{"op":"set_state","group":%[1]q,"value":%[3]q},
		{"op":"state","command":"AddOrUpdate","key":%[4]q,"value":%[5]q,"ttl":"1d"}]}`,
		p.group, p.body, p.state, p.key, p.value)
}

func (p person) delete(t *testing.T, conn *nats.Conn) {
	t.Helper()
	taken := ask[messages.Reply](t, conn, messages.VerbReceive, `{"group":%q,"wait":"10s"}`, p.group)
	ask[messages.Reply](t, conn, messages.VerbCommit, `{"tx":%q,"ops":[
		{"op":"set_state","value":null},
		{"op":"state","command":"TryRemove","key":%q}]}`, taken.Deliveries[0].Tx, p.key)
}

// awaitIn shows that a search of the files finds each text, in each of these places.
func (p person) awaitIn(t *testing.T, dir string, places ...string) {
	t.Helper()
	for _, trace := range p.traces() {
		awaitIn(t, trace, dir, places...)
	}
}

func (p person) wantGone(t *testing.T, dir string) {
	t.Helper()
	for what, trace := range p.traces() {
		if paths := filesHolding(t, dir, trace); len(paths) > 0 {
			t.Errorf("the %s is still in %v", what, paths)
		}
	}
}

// fillStore adds enough state for a broker to keep it in its store.
func (u user) fillStore() {
	u.t.Helper()
	ask[messages.Reply](u.t, u.Conn(), messages.VerbState,
		`{"command":"AddOrUpdate","key":"large","value":%q,"ttl":"1d"}`,
		base64.RawURLEncoding.EncodeToString(noise(256<<10)))
}

func (u user) trim(request messages.Trim) *messages.Trimmed {
	u.t.Helper()
	trimmed, err := u.admin.Trim(u.t.Context(), request)
	check(u.t, err)
	return trimmed
}

func kindsOf(places []messages.Unreached) (kinds []string) {
	for _, place := range places {
		kinds = append(kinds, strings.TrimSpace(string(place.Kind)+" "+place.Node+place.Name))
	}
	return kinds
}

func wantUnreached(t *testing.T, trimmed *messages.Trimmed, want ...string) {
	t.Helper()
	if !slices.Equal(kindsOf(trimmed.Unreached), want) {
		t.Errorf("not reached: %+v; want %q", trimmed.Unreached, want)
	}
}

var everyPlace = []string{"PARLEY_JOURNAL", "PARLEY_SNAPSHOTS_A", "PARLEY_SNAPSHOTS_B", "/state/"}

func TestAfterATrimNoFileHoldsWhatWasDeleted(t *testing.T) {
	t.Parallel()
	config := actors.Config{DataDir: t.TempDir()}
	broker := start(t, config)
	forgotten := make(chan struct{}, 2)
	broker.OnTrim(func() { forgotten <- struct{}{} })
	u := newUser(t, must(broker.Connect()))
	gone, kept := newPerson(), newPerson()
	gone.store(t, u.Conn())
	kept.store(t, u.Conn())
	u.fillStore()
	u.trim(messages.Trim{})
	gone.awaitIn(t, config.DataDir, everyPlace[1:]...)
	gone.delete(t, u.Conn())
	// The journal has it anew.
	gone.store(t, u.Conn())
	gone.delete(t, u.Conn())
	position := u.status().Position
	state := must(broker.Fingerprint(t.Context()))

	planned := u.trim(messages.Trim{DryRun: true})
	gone.awaitIn(t, config.DataDir, everyPlace...)
	trimmed := u.trim(messages.Trim{})
	gone.wantGone(t, config.DataDir)

	wantUnreached(t, trimmed)
	if planned.Position != position || trimmed.Position != position || trimmed.Bytes == 0 || len(forgotten) != 2 {
		t.Errorf("at position %d, the plan was %+v, the outcome %+v, and %d of 2 trims were told of",
			position, planned, trimmed, len(forgotten))
	}
	if left := u.status().Resources; left.OldestPosition != position || left.History != 0 || left.Snapshots != 2 {
		t.Errorf("after the trim: %+v", left)
	}
	snapshots, _, err := broker.Journal().Snapshots(t.Context())
	check(t, err)
	if snapshots[0].HasIndex() || snapshots[1].HasIndex() {
		t.Error("an index of the trimmed records is still there")
	}
	kept.awaitIn(t, config.DataDir, everyPlace[1:]...)
	check(t, broker.Verify(t.Context()))
	check(t, broker.Stop())
	gone.wantGone(t, config.DataDir)
	if after := must(start(t, config).Fingerprint(t.Context())); after != state {
		t.Errorf("the trim and a restart turned %s into %s", state, after)
	}
}

func TestAfterATrimNoFileOnAnyOfThreeNodesHoldsWhatWasDeleted(t *testing.T) {
	t.Parallel()
	cluster := nodes.Start(t, process.Binary(t), nodes.LoopbackHosts(t))
	u := newUser(t, cluster.Connect())
	gone, missed := newPerson(), newPerson()
	gone.store(t, u.Conn())
	missed.store(t, u.Conn())
	u.fillStore()
	u.trim(messages.Trim{})
	gone.delete(t, u.Conn())
	gone.store(t, u.Conn())
	gone.delete(t, u.Conn())
	for _, node := range cluster.Nodes {
		gone.awaitIn(t, node.DataDir(), append([]string{"_js_"}, everyPlace...)...)
	}
	wantUnreached(t, u.trim(messages.Trim{}))
	for _, node := range cluster.Nodes {
		gone.wantGone(t, node.DataDir())
	}

	roles := cluster.Whole()
	absent := cluster.Others(roles.Leader, roles.StreamLeader)[0]
	u = newUser(t, nodes.Dial(t, roles.Leader.ClientURL()))
	absent.Stop()
	missed.delete(t, u.Conn())
	// The node may have led a stream of snapshots, which then needs an election.
	load.Eventually(t, func(context.Context) error {
		// A trim outlasts a try that gives up on it, and the next has to wait for it and begin anew.
		ctx, cancel := context.WithTimeout(t.Context(), load.Patience)
		defer cancel()
		trimmed, err := u.admin.Trim(ctx, messages.Trim{})
		if err == nil {
			wantUnreached(t, trimmed, "node "+absent.Name)
		}
		return err
	})
	for _, node := range cluster.Others(absent) {
		missed.wantGone(t, node.DataDir())
	}
	missed.awaitIn(t, absent.DataDir(), everyPlace[1:]...)
	absent.Start()
	for _, trace := range missed.traces() {
		awaitGone(t, trace, absent.DataDir())
	}
}

func TestATrimNamesWhatItCannotReach(t *testing.T) {
	t.Parallel()
	clock := actors.NewManualClock(time.Now())
	config := actors.Config{DataDir: t.TempDir(), Clock: clock}
	broker := start(t, config)
	u := newUser(t, must(broker.Connect()))
	check(t, os.Mkdir(filepath.Join(config.DataDir, "damaged-2030"), 0o700))
	must(u.admin.Apply(t.Context(), messages.Apply{Catalog: messages.Catalog{
		Sources: map[string]messages.Source{"web": {Stream: "WEB", Subjects: []string{"web.*"}, To: "a"}},
		Sinks:   []string{"events.>"},
	}}))
	check(t, u.Conn().Publish(messages.Subjects(messages.DefaultBroker).Post("misspelt"), nil))
	someone := newPerson()
	key := client.Key[string]{Name: "k", TTL: time.Hour}
	check(t, key.AddOrUpdate(t.Context(), u.Client, someone.value))
	ask[messages.Reply](t, u.Conn(), messages.VerbState, `{"id":"1","command":"TryRemove","key":"k"}`)
	check(t, broker.Settle(t.Context()))

	lasting := []string{"damaged damaged-2030", "stream WEB", "sink events.>"}
	wantUnreached(t, u.trim(messages.Trim{}), slices.Concat(lasting, []string{"ids", "dead_letters"})...)
	awaitIn(t, someone.traces()["value"], config.DataDir, "PARLEY_SNAPSHOTS")

	clock.Advance(messages.IDWindow + time.Second)
	wantUnreached(t, u.trim(messages.Trim{}), slices.Concat(lasting, []string{"dead_letters"})...)
	someone.wantGone(t, config.DataDir)
}
