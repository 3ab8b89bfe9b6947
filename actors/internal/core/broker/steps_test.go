package broker

import (
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// rowsChangedBy returns how many rows one request writes back, with no sweep after it.
func (c core) rowsChangedBy(do func()) uint64 {
	c.writeBack()
	before := c.tables.Stats().Written
	do()
	c.writeBack()
	return c.tables.Stats().Written - before
}

// copied returns a broker that leads from this one's snapshot.
func (c core) copied() core {
	copied := New(c.config)
	image := c.Freeze()
	defer image.Close()
	thaw := func(entry *events.Entry) bool { return copied.Thaw(image.Position, []*events.Entry{entry}) == nil }
	if err := image.Write(thaw); err != nil {
		c.t.Fatal(err)
	}
	copied.Lead(c.epoch + 1)
	if got, want := (core{copied, c.t}).fingerprint(), c.fingerprint(); got != want {
		c.t.Fatalf("the snapshot gives %s; want %s", got, want)
	}
	return core{copied, c.t}
}

func (c core) fingerprint() string {
	fingerprint, err := c.Freeze().Fingerprint()
	if err != nil {
		c.t.Fatal(err)
	}
	return fingerprint
}

func TestMovingOrEndingALongQueueChangesFewRows(t *testing.T) {
	const unread, few = 5000, 20
	for end, wantDead := range map[string]int{
		`{"op":"end","handle":"~t1"}`:                unread,
		`{"op":"end","handle":"~t1","discard":true}`: 0,
	} {
		store := table.NewMemory()
		c := newCoreOn(t, store, 1<<20)
		c.fillDialog(unread)
		for _, op := range []string{`{"op":"move","handle":"~t1","group":"h"}`, end} {
			if rows := c.rowsChangedBy(func() { request(t, c.Broker, `{"commit":{"ops":[`+op+`]}}`) }); rows > few {
				t.Errorf("%s changed %d rows", op, rows)
			}
		}
		c.Sweep()
		c.check()
		c.writeBack()

		// The clean-up goes on from a store and from a snapshot, and an operator's command waits for it.
		for _, next := range []core{openCore(t, store.Copy(), table.NoCache, 2), c.copied(), c} {
			if next.dead.Len() != wantDead || !next.dead.HasSetAside() {
				t.Errorf("%d dead letters are counted during the clean-up; want %d", next.dead.Len(), wantDead)
			}
			deleted := operate[messages.Affected](next, messages.VerbDeadDelete, `{"all":true}`)
			if deleted.Count != wantDead {
				t.Errorf("%d dead letters were deleted; want %d", deleted.Count, wantDead)
			}
			next.check()
		}
	}
}

func TestSettingTheClockBackChangesFewRows(t *testing.T) {
	c := newCore(t)
	c.Advance(time.Unix(1e6, 0))
	c.fill(1000, func(i int) messages.Op { return timerIn(postApart(i).ToGroup, "t", time.Minute) })
	if rows := c.rowsChangedBy(func() { c.SetTime(time.Unix(1e3, 0)) }); rows > 5 {
		t.Errorf("it changed %d rows", rows)
	}
	for _, next := range []core{c.copied(), c} {
		next.pass(time.Minute - time.Second)
		early := next.scheduler.Service("a").Depth
		next.pass(time.Second)
		if fired := next.scheduler.Service("a").Depth; early != 0 || fired != 1000 {
			t.Errorf("%d timers fired early, and %d on time", early, fired)
		}
	}
}

func TestALargeBodyIsStoredOnceUntilItsLastHolderGoes(t *testing.T) {
	const dialogs, size = 50, 100_000
	c := newCore(t)
	send := messages.Op{Kind: messages.OpSend, Body: messages.Body{Text: new(strings.Repeat("x", size))}}
	for i := range dialogs {
		c.run("", messages.Op{Kind: messages.OpBegin, To: "a"})
		send.Handles = append(send.Handles, events.InitiatorOf(uint64(i+1)).Handle())
	}
	c.run("", send)
	for _, next := range []core{c.copied(), c} {
		for range dialogs {
			if bytes := next.StateBytes(); bytes < size || bytes > 2*size {
				t.Fatalf("the state takes %d bytes", bytes)
			}
			delivery := next.take(messages.Receive{})
			if got := len(*delivery.Messages[0].Text); got != size {
				t.Fatalf("a body has %d bytes", got)
			}
			next.run(delivery.Tx)
			next.writeBack()
		}
		next.check()
		if next.StateBytes() >= size {
			t.Errorf("the state still takes %d bytes", next.StateBytes())
		}
	}
}

func TestAKeyThatIsWrittenAgainLastsItsNewTTL(t *testing.T) {
	c := newCore(t)
	write := func(ttl time.Duration) messages.Op {
		command := messages.StateCommand{
			Command: messages.AddOrUpdate, Key: "k", Value: messages.JSON("1"), TTL: messages.Duration(ttl),
		}
		return messages.Op{Kind: messages.OpState, StateCommand: command}
	}
	for _, ttls := range [][2]time.Duration{{time.Minute, time.Hour}, {2 * time.Hour, time.Hour}} {
		c.run("", write(ttls[0]), write(ttls[1]))
		c.pass(time.Hour - time.Second)
		before := c.scopes.Keys()
		c.check()
		c.pass(time.Second)
		if before != 1 || c.scopes.Keys() != 0 {
			t.Errorf("with TTLs %v there were %d keys just before the last, and %d at it",
				ttls, before, c.scopes.Keys())
		}
	}
}

func TestARedriveKeepsABodyShared(t *testing.T) {
	const dialogs, size = 20, 1 << 20
	c := newCoreOn(t, table.NewMemory(), table.NoCache)
	send := messages.Op{Kind: messages.OpSend, Body: messages.Body{Binary: make([]byte, size)}}
	var ends []messages.Op
	for i := range dialogs {
		c.run("", messages.Op{Kind: messages.OpBegin, To: "a"})
		initiator := events.InitiatorOf(uint64(i + 1))
		send.Handles = append(send.Handles, initiator.Handle())
		ends = append(ends, messages.Op{Kind: messages.OpEnd, Handle: initiator.Peer().Handle()})
	}
	c.run("", send)
	c.run("", ends...)
	redriven := operate[messages.Affected](c, messages.VerbDeadRedrive, `{"all":true}`)
	if redriven.Count != dialogs || c.StateBytes() > 2*size {
		t.Errorf("%d letters were redriven, and take %d bytes", redriven.Count, c.StateBytes())
	}
}

func TestALargeValueIsReadOnlyByCommandsThatUseIt(t *testing.T) {
	c := newCoreOn(t, table.NewMemory(), table.NoCache)
	value := messages.JSON(`"` + strings.Repeat("x", 5000) + `"`)
	command := func(name messages.Command, value messages.JSON, ttl time.Duration) messages.Op {
		state := messages.StateCommand{Command: name, Key: "k", Value: value, TTL: messages.Duration(ttl)}
		return messages.Op{Kind: messages.OpState, StateCommand: state}
	}
	c.run("", command(messages.TryAdd, value, time.Hour))
	c.tables.Tidy()
	before := c.tables.Stats().Misses
	c.fill(100, func(int) messages.Op { return command(messages.UpdateTTL, nil, time.Minute) })
	if misses := c.tables.Stats().Misses - before; misses > 20 {
		t.Errorf("the store was read %d times", misses)
	}
	read := c.do(messages.Request{Commit: &messages.Commit{Ops: []messages.Op{command(messages.TryGetValue, nil, 0)}}})
	if got := read.Results[0].Value; string(got) != string(value) {
		t.Errorf("the value is now %s", got)
	}
}
