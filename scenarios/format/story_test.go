package format

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/events"
)

// storyLength lets timers fire, and keys and request ids expire.
const storyLength = 15 * time.Minute

// prelude comes before the story, and lets a side outlive its dialog.
const day, prelude = 24 * time.Hour, 8 * day

func (s site) receive(service, payload string) string {
	var reply messages.Reply
	check(json.Unmarshal(s.ask("api.receive."+service, payload), &reply))
	return reply.Deliveries[0].Tx
}

// tell makes every kind of event but Restored, and leaves some of every kind of state.
func tell(t *testing.T, s site, clock *actors.ManualClock) {
	t.Helper()
	ctx := t.Context()
	js := must(jetstream.New(s.conn))
	must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "WEB", Subjects: []string{"web.*"}}))
	must(js.Publish(ctx, "web.visit", []byte("from a stream")))
	s.ask("admin.apply", `{"message_types":{"order":{},"receipt":{"schema":{"pattern":"^(?!0)"}}},
		"contracts":{"ordering":{"order":"initiator","receipt":"target"}},
		"services":{"shop":{},"orders":{"contracts":["ordering","default"],"max_attempts":1},"audit":{}},
		"sinks":["events.>"],"sources":{"web":{"stream":"WEB","to":"audit"}}}`)
	s.ask("api.commit.audit", `{"tx":"`+s.receive("audit", `{"wait":"1m"}`)+`"}`)

	s.ask("api.commit.shop", `{"id":"forgotten","ops":[
		{"op":"begin","to":"orders","contract":"ordering","handle":"open","group":"cart","to_group":"eu/Å 1",
			"label":"kept","lifetime":"30d"},
		{"op":"send","type":"order","body":{"n":9007199254740993},"headers":{"traceparent":"t"}},
		{"op":"timer","after":"1h"},
		{"op":"set_state","group":"cart","value":{"total":1.10}},
		{"op":"timer","name":"fires","group":"cart","after":"1m"},
		{"op":"timer","name":"cancelled","group":"cart","after":"1m"},
		{"op":"begin","to":"audit","handle":"ended"},{"op":"send","body_text":"text"},{"op":"end"},
		{"op":"post","to":"audit","body_base64":"AP8=","delay":"1m"},
		{"op":"post","to":"audit","body":"much later","delay":"1d"},
		{"op":"post","to":"orders","to_group":"parked","body":1},
		{"op":"post","to":"orders","to_group":"resumed","body":2},
		{"op":"post","to":"orders","to_group":"skipped","body":3},
		{"op":"publish","subject":"events.skipped","body":4}]}`)
	s.ask("api.commit.shop", `{"ops":[
		{"op":"timer","name":"cancelled","group":"cart","cancel":true},
		{"op":"move","handle":"open","group":"moved"}]}`)
	for _, group := range []string{"parked", "resumed", "skipped"} {
		tx := s.receive("orders", `{"group":"`+group+`"}`)
		s.ask("api.rollback.orders", `{"tx":"`+tx+`","reason":"out of stock"}`)
	}
	s.ask("admin.resume", `{"service":"orders","group":"resumed"}`)
	s.ask("admin.skip", `{"sink":"events.>","all":true}`)
	s.ask("admin.dead.delete", `{"all":true}`)
	s.ask("admin.skip", `{"service":"orders","group":"skipped"}`)
	s.ask("admin.pause", `{"service":"shop"}`)
	s.ask("admin.resume", `{"service":"shop"}`)
	s.ask("admin.pause", `{"service":"audit","reason":"upgrade"}`)
	s.ask("api.state.shop", `{"command":"TryAdd","key":"expires","value":1,"ttl":"1m"}`)
	s.ask("api.state.shop", `{"command":"TryAdd","key":"token","value":"hidden","ttl":"1d","secret":true}`)
	s.ask("api.commit.shop", `{"ops":[{"op":"publish","subject":"events.waiting","body":5}]}`)
	clock.Advance(storyLength + time.Minute)
	check(s.Settle(ctx))
	clock.Advance(-time.Minute)
	s.ask("admin.clock.reset", `{}`)
	s.ask("api.commit.shop", `{"ops":[{"op":"begin","to":"audit","to_group":"redriven"},{"op":"send","body":6},
		{"op":"post","to":"audit","to_group":"redriven","body":7}]}`)
	for range 2 {
		s.ask("admin.skip", `{"service":"audit","group":"redriven"}`)
	}
	s.ask("admin.dead.redrive", `{"service":"audit"}`)
	tellOfLargeThings(s)
	s.ask("api.state.shop", `{"id":"remembered","command":"Increment","key":"stock.*","ttl":"1d","global":true}`)
}

// tellOfTime takes up the prelude with schedules, limits, indexes, topics, TTLs and clean-up.
func tellOfTime(t *testing.T, s site, clock *actors.ManualClock) {
	t.Helper()
	s.ask("admin.apply", `{"services":{"reports":{},"plans":{"indexes":{"plan":"/plan"},"id_window":"30d",
			"limits":[{"concurrent":5},{"rate":"5/s","per_header":"merchant"}]}},
		"topics":{"news":{"to":["plans","reports"]}},
		"schedules":{"weekly":{"cron":"0 9 * * 1","zone":"Europe/Berlin","to":"news","group":"weekly","body":1},
			"paused":{"every":"1h","missed":"all","to":"plans"},"dropped":{"every":"1h","to":"plans"}}}`)
	s.ask("admin.schedule.pause", `{"name":"paused"}`)
	s.ask("admin.drop", `{"kind":"schedule","name":"dropped"}`)
	s.ask("api.commit.plans", `{"id":"long remembered","ops":[
		{"op":"set_state","group":"expired","value":{"plan":"gold"},"ttl":"1h"},
		{"op":"set_state","group":"expires","value":{"plan":"gold"},"ttl":"20d"},
		{"op":"timer","group":"moment","name":"noon","at":"2200-01-10T12:00:00Z"},
		{"op":"begin","to":"plans","group":"outlived","to_group":"held","lifetime":"1h"},
		{"op":"send","body":"outlived"},
		{"op":"begin","to":"plans","group":"removed","to_group":"told"},
		{"op":"send","body":"progress","best_effort":true,"headers":{"merchant":"a"}}]}`)
	s.ask("admin.remove", `{"service":"plans","group":"removed"}`)
	pass := func(span time.Duration) {
		clock.Advance(span)
		check(s.Settle(t.Context()))
	}
	pass(time.Hour)
	pass(time.Duration(messages.Linger) - time.Second)
	// A side that is held when its time comes is given another.
	tx := s.receive("plans", `{"group":"held"}`)
	pass(time.Second)
	s.ask("api.rollback.plans", `{"tx":"`+tx+`","release":true}`)
	s.ask("api.commit.plans", `{"ops":[{"op":"begin","to":"plans","lifetime":"1h"},{"op":"send","body":"lingers"}]}`)
	pass(origin.Sub(clock.Now()))
	s.ask("api.commit.plans", `{"ops":[{"op":"set_state","group":"recent","value":{"plan":"free"}}]}`)
}

// tellOfLargeThings leaves bodies that several rows hold, and discards a queue in steps.
func tellOfLargeThings(s site) {
	large := `"` + strings.Repeat("large ", 200) + `"`
	s.ask("api.commit.shop", `{"ops":[{"op":"begin","to":"audit"},{"op":"begin","to":"audit"},
		{"op":"send","handles":["~op0","~op1"],"body":`+large+`}]}`)
	s.ask("api.state.shop", `{"command":"TryAdd","key":"large","value":`+large+`,"ttl":"1h"}`)
	s.ask("api.state.shop", `{"command":"UpdateTTL","key":"large","ttl":"1d"}`)
	s.ask("api.state.shop", `{"id":"read","command":"TryGetValue","key":"large"}`)

	var begun messages.Reply
	sends := strings.Repeat(`,{"op":"send"}`, messages.MaxUnreadAtOnce+1)
	check(json.Unmarshal(s.ask("api.commit.shop", `{"ops":[{"op":"begin","to":"audit"}`+sends+`]}`), &begun))
	target := events.ParseHandle(begun.Results[0].Handle).Peer().Handle()
	s.ask("api.commit.audit", `{"ops":[{"op":"end","handle":"`+target+`","discard":true}]}`)
	// This waits for the steps.
	s.ask("admin.dead.delete", `{"all":true,"dry_run":true}`)
}

func generate(t *testing.T, folder string) {
	t.Helper()
	ctx := t.Context()
	clock := actors.NewManualClock(origin.Add(-prelude))
	dir := t.TempDir()
	check(os.RemoveAll(folder))
	check(os.MkdirAll(folder, 0o750))
	first := start(t, t.TempDir(), clock)
	interim := filepath.Join(t.TempDir(), backupFile)
	tellOfTime(t, first, clock)
	tell(t, first, clock)
	tellOfRecords(first)
	must(store.Connect(client.NewAdmin(first.conn), messages.DefaultBroker).Backup(ctx, interim, true))
	backup := must(store.Open(ctx, interim))
	must(backup.Restore(ctx, dir))
	check(backup.Close())

	s := start(t, dir, clock)
	tellOfRoutes(t, s, clock)
	check(s.Snapshot(ctx))
	s.ask("api.commit.shop", `{"ops":[{"op":"post","to":"orders","to_group":"late","body":"after the snapshot"},
		{"op":"state","command":"TryAdd","key":"after the restore","value":8,"ttl":"1d"}]}`)
	running := store.Connect(client.NewAdmin(s.conn), messages.DefaultBroker)
	must(running.Backup(ctx, filepath.Join(folder, backupFile), true))
	check(s.Stop())
	check(os.WriteFile(filepath.Join(folder, dataFile), pack(dir), 0o600))
	check(os.WriteFile(filepath.Join(folder, stateFile), state(t, folder, dir), 0o600))

	restored := t.TempDir()
	backup = must(store.Open(ctx, filepath.Join(folder, backupFile)))
	must(backup.Restore(ctx, restored))
	check(backup.Close())
	check(os.WriteFile(filepath.Join(folder, restoredFile), state(t, folder, restored), 0o600))
}

// pack takes only names and contents, so that nothing tells of the machine or its user.
func pack(dir string) []byte {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	files := os.DirFS(dir)
	check(fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content := must(fs.ReadFile(files, name))
		check(archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content))}))
		_, err = archive.Write(content)
		return err
	}))
	check(archive.Close())
	return packed.Bytes()
}
