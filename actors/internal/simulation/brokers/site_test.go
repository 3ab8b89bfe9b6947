package brokers

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/actors/internal/edge/inbound"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

const (
	inbox = "_reply"
	// callInbox starts the subjects of the answers to calls, which come in their own time.
	callInbox = "_call"
)

// site is a broker with its journal. What it has not flushed goes with a crash.
type site struct {
	*network
	config   broker.Config
	core     *broker.Broker
	pressure broker.Pressure
	epoch    uint64

	journal [][]byte
	// snapshot stands for the journal up to snapshotAt.
	snapshot   [][]byte
	snapshotAt int
	unflushed  broker.Work
	// recorded are the entries that go with the unflushed work.
	recorded [][]byte
	// replies are for the request in hand, and answers for calls.
	replies, answers []broker.Outgoing
}

func (s *site) name() string { return s.config.Name }

func (n *network) addSite(name string, cacheBytes int) *site {
	limits := messages.Limits{PayloadBytes: messages.EmbeddedMaxPayloadBytes}
	s := &site{network: n}
	s.config = broker.Config{Name: name, Limits: limits, Logger: slog.New(failingLog{n}), CacheBytes: cacheBytes}
	n.sites = append(n.sites, s)
	s.restart()
	return s
}

func (n *network) decode(stored [][]byte) []*events.Entry {
	entries := make([]*events.Entry, len(stored))
	for i, data := range stored {
		entries[i] = &events.Entry{}
		n.must(entries[i].UnmarshalVT(data))
	}
	return entries
}

func (n *network) encode(entry *events.Entry) []byte {
	data, err := entry.MarshalVT()
	n.must(err)
	return data
}

func (s *site) rebuild() *broker.Broker {
	core, err := broker.Open(s.config, table.NewMemory())
	s.must(err)
	if s.snapshot != nil {
		s.must(core.Thaw(uint64(s.snapshotAt), s.decode(s.snapshot)))
	}
	s.must(core.Replay(s.decode(s.journal[s.snapshotAt:])))
	return core
}

// restart is a crash and a start.
func (s *site) restart() {
	s.unflushed.Reset()
	s.recorded = nil
	s.core = s.rebuild()
	// The broker then reuses each entry's memory, as it does under an engine.
	s.core.RecordTo(s.record)
	s.epoch++
	s.leaders++
	s.core.SetOrigin(s.leaders)
	s.core.Lead(s.epoch)
	s.core.FollowDisk(func(*broker.Broker) broker.Pressure { return s.pressure })
	s.run(func() { s.core.StartCourier(func() {}) })
}

func (s *site) record(entry *events.Entry, _ int) { s.recorded = append(s.recorded, s.encode(entry)) }

// cut takes the journal back to a position, and returns what is lost.
func (s *site) cut(position int) [][]byte {
	lost := slices.Clone(s.journal[position:])
	s.journal = s.journal[:position]
	if s.snapshotAt > position {
		s.snapshot = nil
		s.snapshotAt = 0
	}
	return lost
}

// restore goes on from a backup that was taken at a position.
func (s *site) restore(position int) [][]byte {
	lost := s.cut(position)
	s.now = s.now.Add(time.Second)
	s.journal = append(s.journal, s.encode(s.rebuild().Restored("backup", broker.Leap{Now: s.now})))
	s.restart()
	return lost
}

func (s *site) takeSnapshot() {
	s.flush()
	image := s.core.Freeze()
	defer image.Close()
	s.snapshot = nil
	s.snapshotAt = len(s.journal)
	s.must(image.Write(func(entry *events.Entry) bool {
		s.snapshot = append(s.snapshot, s.encode(entry))
		return true
	}))
}

func (s *site) isDue() bool {
	due := s.core.Due()
	return !due.IsZero() && !due.After(s.core.Now())
}

// run is one step of an engine.
func (s *site) run(task func()) {
	s.core.JudgeDisk()
	s.core.Advance(s.now)
	if s.isDue() {
		s.core.Sweep()
	}
	task()
	s.must(s.core.Err())
	known := len(s.unflushed.Outgoing)
	s.core.Take(&s.unflushed)
	for _, out := range s.unflushed.Outgoing[known:] {
		if out.To.ReplyTo == inbox {
			s.replies = append(s.replies, out)
		}
	}
}

// flush stores the entries, and only then lets the packets and the answers go.
func (s *site) flush() {
	s.journal = append(s.journal, s.recorded...)
	s.recorded = nil
	for _, out := range s.unflushed.Outgoing {
		if strings.HasPrefix(out.To.ReplyTo, callInbox) {
			s.answers = append(s.answers, out)
		} else if out.Headers[messages.HeaderRoute] != "" {
			s.carry(s, out)
		}
	}
	s.unflushed.Reset()
	if tables := s.core.Tables(); tables.WriteBackDue() {
		s.must(errors.Join(tables.BeginWriteBack().Store(nil), tables.AwaitWriteBack()))
	}
}

// ask runs a request, and sweeps until it is answered.
func ask[Reply any](s *site, task func()) (*Reply, *messages.Error) {
	s.replies = nil
	s.run(task)
	for len(s.replies) == 0 {
		if !s.isDue() {
			s.failf("broker %s leaves a request unanswered", s.name())
		}
		s.run(func() {})
	}
	reply := new(Reply)
	s.must(messages.Decode(s.payload(s.replies[0]), reply))
	return reply, s.replies[0].Refusal
}

func (n *network) payload(out broker.Outgoing) []byte {
	data, err := out.Payload.Encode()
	n.must(err)
	return data
}

func (s *site) request(name string, request messages.Request) messages.Reply {
	item := broker.Item{Request: request, Refusal: request.Validate(s.config.Limits)}
	caller := broker.Caller{Name: name, ReplyTo: inbox}
	asked := &broker.Request{Caller: caller, Items: []broker.Item{item}}
	reply, _ := ask[messages.Reply](s, func() { s.core.Handle(asked) })
	return *reply
}

func tryAdmin[Reply any](s *site, verb messages.Verb, format string, args ...any) (*Reply, *messages.Error) {
	request, refusal := broker.DecodeAdmin(verb, fmt.Appendf(nil, format, args...))
	if refusal != nil {
		s.failf("%s: %v", verb, refusal)
	}
	return ask[Reply](s, func() { s.core.HandleAdmin(&broker.Caller{ReplyTo: inbox}, request) })
}

func admin[Reply any](s *site, verb messages.Verb, format string, args ...any) *Reply {
	reply, refusal := tryAdmin[Reply](s, verb, format, args...)
	if refusal != nil {
		s.failf("%s at broker %s: %v", verb, s.name(), refusal)
	}
	return reply
}

func (s *site) apply(catalog string) {
	admin[messages.CatalogChanges](s, messages.VerbApply, "%s", catalog)
	s.flush()
}

func (s *site) status() *messages.Status { return admin[messages.Status](s, messages.VerbStatus, "{}") }

func (s *site) sides() []messages.PlacedEndpoint {
	return admin[messages.Dialogs](s, messages.VerbDialogs, `{"limit":10000}`).Endpoints
}

// deadLetters returns them with their bodies.
func (s *site) deadLetters() (letters []*messages.DeadLetter) {
	for _, listed := range admin[messages.DeadLetters](s, messages.VerbDeadList, `{"limit":10000}`).DeadLetters {
		letters = append(letters, admin[messages.DeadLetter](s, messages.VerbDeadShow, `{"id":%d}`, listed.ID))
	}
	return letters
}

// read makes a post or a call. Each header is its name, a colon and its value.
func (s *site) read(caller broker.Caller, to, body string, headers []string) *broker.Inbound {
	message := &nats.Msg{Data: []byte(body), Header: nats.Header{}}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		message.Header.Set(name, value)
	}
	reader := inbound.Reader{Limits: s.config.Limits, Catalog: s.core.Catalog()}
	return reader.Read(caller, &messages.Source{To: to}, message)
}

func (s *site) post(to, body string, headers ...string) (*messages.Posted, *messages.Error) {
	in := s.read(broker.Caller{Name: messages.FromPost, ReplyTo: inbox}, to, body, headers)
	return ask[messages.Posted](s, func() { s.core.HandlePost(in) })
}

func (s *site) call(to, body string, headers ...string) {
	in := s.read(broker.Caller{Name: messages.FromCall, ReplyTo: callInbox}, to, body, headers)
	s.run(func() { s.core.HandleCall(in) })
}

// check compares the live state with its indexes, and with what the snapshot and the journal give.
func (s *site) check() {
	s.flush()
	s.must(s.core.CheckInvariants())
	live, err := s.core.Freeze().Fingerprint()
	s.must(err)
	rebuilt, err := s.rebuild().Freeze().Fingerprint()
	s.must(err)
	if live != rebuilt {
		s.failf("rebuilt equals live: broker %s has %s, but its journal gives %s", s.name(), live, rebuilt)
	}
}
