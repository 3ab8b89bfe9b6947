package simulation

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// witness has read every record that ever reached the disk, and has used no snapshot.
type witness struct {
	read    persistence.Cursor
	entries []*events.Entry
	claims  []claim
}

// claim is a state that the journal must give at its position.
type claim struct {
	by          string
	position    uint64
	fingerprint string
}

func (w *world) fingerprint(image *broker.Image) string {
	fingerprint, err := image.Fingerprint()
	if err != nil {
		w.failf("%v", err)
	}
	return fingerprint
}

// inspection is a broker's state, and what is wrong with its indexes.
type inspection struct {
	image *broker.Image
	err   error
}

func inspect(b *broker.Broker) inspection {
	err := b.CheckInvariants()
	if err != nil {
		return inspection{err: err}
	}
	return inspection{image: b.Freeze()}
}

func (p *process) claim(by string, seen inspection) {
	var fingerprint string
	err := seen.err
	if err == nil {
		fingerprint, err = seen.image.Fingerprint()
	}
	switch {
	case p.explains(err):
	case err != nil:
		p.failf("the indexes match the rows: %s: %v", by, err)
	default:
		p.note(by, int(seen.image.Position))
		p.note(fingerprint)
		p.claims = append(p.claims, claim{by, seen.image.Position, fingerprint})
	}
}

// stored reports whether the disk has come as far as a position.
func (w *world) stored(position uint64) bool {
	if position <= uint64(w.read.Position) {
		return true
	}
	untrimmed := &disk{records: w.disk.records}
	var err error
	w.read, err = untrimmed.faultless().Read(context.Background(), w.read, func(record persistence.Record) error {
		decoded, err := rebuild.Decode(record)
		w.entries = append(w.entries, decoded.Entries...)
		w.tallyEvents(decoded.Entries)
		return err
	})
	if err != nil {
		w.failf("%v", err)
	}
	return position <= uint64(w.read.Position)
}

// tallyEvents counts what no reply tells of.
func (w *world) tallyEvents(entries []*events.Entry) {
	for _, entry := range entries {
		for _, event := range entry.Events {
			if closed := event.GetEndpointClosed(); closed != nil {
				w.tally[closed.How.String()]++
			}
			if event.GetStateSet().GetExpired() {
				w.tally["state expired"]++
			}
		}
	}
}

func (w *world) checkAcknowledged(e *exchange, reply *messages.Reply) {
	switch {
	case codeOf(reply) == messages.Internal:
		w.failf("%v", reply.Error)
	case !w.stored(reply.Position):
		w.failf("acknowledged means stored: position %d was told, but the disk ends at %d",
			reply.Position, w.read.Position)
	case e.request.Commit == nil || reply.Error != nil:
	case e.position != 0 && e.position != reply.Position:
		w.failf("exactly once: one commit was acknowledged at positions %d and %d", e.position, reply.Position)
	default:
		e.position = reply.Position
	}
}

// checkClaims replays the journal from its start, and returns the state of the last restart.
func (w *world) checkClaims() *broker.Broker {
	replayed := broker.New(core)
	slices.SortStableFunc(w.claims, func(a, b claim) int { return cmp.Compare(a.position, b.position) })
	for _, c := range w.claims {
		if !w.stored(c.position) {
			w.failf("%s is at position %d, beyond the disk", c.by, c.position)
		} else if err := replayed.Replay(w.entries[replayed.Position():c.position]); err != nil {
			w.failf("%v", err)
		} else if want := w.fingerprint(replayed.Freeze()); c.fingerprint != want {
			w.failf("rebuilt equals live: %s has %s, but the journal gives %s", c.by, c.fingerprint, want)
		}
	}
	if err := replayed.CheckInvariants(); err != nil {
		w.failf("the indexes match the rows: a replay: %v", err)
	}
	if !slices.IsSortedFunc(w.entries, func(a, b *events.Entry) int { return cmp.Compare(a.Time, b.Time) }) {
		w.failf("time runs backwards in the journal")
	}
	return replayed
}

// checkOrders compares what the clients were told with what a broker holds.
func (w *world) checkOrders(b *broker.Broker) {
	b.Lead(uint64(w.read.Epoch) + 1)
	do := func(name string, request messages.Request) (reply messages.Reply) {
		var work broker.Work
		caller := broker.Caller{Name: name, ReplyTo: "audit"}
		b.Handle(&broker.Request{Caller: caller, Items: []broker.Item{{Request: request}}})
		b.Take(&work)
		data, err := work.Outgoing[0].Payload.Encode()
		err = cmp.Or(err, messages.Decode(data, &reply))
		if err != nil || reply.Error != nil {
			w.failf("read back %s: %v, %v", name, err, reply.Error)
		}
		return reply
	}
	group := func(service, name string, most int) messages.Delivery {
		reply := do(service, messages.Request{Receive: &messages.Receive{Group: name, Max: &most}})
		if len(reply.Deliveries) == 0 {
			return messages.Delivery{}
		}
		return reply.Deliveries[0]
	}
	if w.company == withBilling {
		var listed messages.Schedules
		data, err := b.Look(messages.VerbSchedules, nil)
		if err := cmp.Or(err, messages.Decode(data, &listed)); err != nil {
			w.failf("read back the schedule: %v", err)
			return
		}
		waiting := func(service, name string) []messages.Message {
			return group(service, name, messages.MaxHeld).Messages
		}
		w.checkTicks(waiting, &listed.Schedules[0])
	}
	for _, c := range w.customers {
		expect := func(what string, value messages.JSON) {
			if count, _ := strconv.Atoi(string(value)); count != c.placed { // What is absent counts as 0.
				w.failf("none lost, none in part: customer %s placed %d orders, but %s is %d",
					c.name, c.placed, what, count)
			}
		}
		ledger := group("ledger", c.name, messages.MaxHeld).Messages
		for i, message := range ledger {
			if string(message.JSON) != strconv.Itoa(i) {
				w.failf("order: the ledger of customer %s has order %s where %d belongs", c.name, message.JSON, i)
			}
		}
		expect("the length of the ledger", integer(len(ledger)))
		expect("the number acknowledged to workers", integer(c.handled))
		for _, service := range []string{"shop", "orders"} {
			expect("the group state of "+service, group(service, c.name, 0).State)
			read := &messages.State{StateCommand: messages.StateCommand{Command: messages.TryGetValue, Key: c.name}}
			if key := do(service, messages.Request{State: read}); key.StateResult != nil {
				expect("the key of "+service, key.Value)
			}
		}
	}
}
