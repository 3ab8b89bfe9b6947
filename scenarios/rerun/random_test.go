package rerun

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

var seeds = flag.Uint64("seeds", 1, "how many random runs to export and rerun")

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// wild does things of every kind, and the same ones whenever it is given the same turn.
type wild struct{ seed uint64 }

func (w wild) Handle(ctx context.Context, tx *worker.Tx) error {
	for message := range tx.Messages() {
		// A later one does not know which dialogs the turn has ended.
		first := message == &tx.Delivery.Messages[0]
		sum := fnv.New64()
		_, _ = fmt.Fprint(sum, tx.Service(),
			message.Handle, message.Seq, message.Name, message.Attempt, message.SentAt.UnixNano())
		t := wildTurn{Tx: tx, r: rand.New(rand.NewPCG(w.seed, sum.Sum64()))} //nolint:gosec // It must repeat.
		for _, e := range tx.Endpoints() {
			if first {
				t.dialogs = append(t.dialogs, wildDialog{e.Handle, e.OneWay})
			}
		}
		for range t.r.IntN(8) {
			if err := t.step(ctx); err != nil {
				return err
			}
		}
		if t.r.IntN(8) == 0 && first {
			return fmt.Errorf("failed after seeing %q at %v", t.seen, tx.Now())
		}
		if t.seen != nil {
			tx.SetState(t.seen)
		}
	}
	return nil
}

type wildDialog struct {
	handle string
	post   bool
}

type wildTurn struct {
	*worker.Tx
	r       *rand.Rand
	dialogs []wildDialog
	seen    []string
}

func (t *wildTurn) content() client.Content {
	awkward := messages.JSON(`{"b": 1.50, "a":[12345678901234567890123, "\u00e9"]}`)
	return pick(t.r,
		client.Content{},
		client.Text("note", "a\x1b\"b"),
		client.Bytes("note", []byte{0xff, 0}),
		client.Text("note", ""),
		client.Content{Body: messages.Body{JSON: awkward}},
		client.Type[time.Time]("note").New(t.Now()).WithHeader("traceparent", "p"))
}

func (t *wildTurn) step(ctx context.Context) error {
	r := t.r
	none := func(*messages.Op) {}
	group := pick(r, none, none, client.Group("g1"), client.Group("aside"))
	target := pick(r, "a", "b")
	switch r.IntN(10) {
	case 0:
		ops, _ := t.List()
		if len(t.dialogs) > 0 && r.IntN(3) == 0 {
			group = client.Related(t.On(pick(r, t.dialogs...).handle))
		}
		t.Begin(pick(r, target, target, "nobody"), group,
			pick(r, none, client.Label("l"), client.Handle(fmt.Sprint("h", r.Uint64()))),
			pick(r, none, client.Lifetime(time.Hour), client.Lifetime(time.Minute), client.Lifetime(client.Never)),
			pick(r, none, client.ToGroup("g1"))).Send(t.content())
		t.dialogs = append(t.dialogs, wildDialog{handle: messages.BegunBy(len(ops))})
	case 1:
		t.Post(target, t.content(), pick(r, none, client.Delay(time.Minute)), pick(r, none, client.ToGroup("g2")))
	case 2:
		t.Publish("out.x", t.content())
	case 3:
		if name := pick(r, "x", "y"); r.IntN(2) == 0 {
			t.SetTimer(name, pick(r, 0, time.Minute, time.Hour), group)
		} else {
			t.CancelTimer(name, group)
		}
	case 4:
		t.SetState(pick(r, nil, []int{1}, []int{2}), group)
	case 5, 6:
		return t.share(ctx)
	default:
		t.converse()
	}
	return nil
}

func (t *wildTurn) share(ctx context.Context) error {
	command := messages.StateCommand{
		Command: pick(t.r, messages.AddOrUpdate, messages.GetOrAdd, messages.TryAdd, messages.TryGetValue,
			messages.TryUpdate, messages.TryRemove, messages.GetTTL, messages.UpdateTTL, messages.Increment),
		Key: pick(t.r, "j", "k"), Global: t.r.IntN(2) == 0, Value: pick(t.r, messages.JSON("1"), messages.JSON("7")),
		TTL: messages.Duration(pick(t.r, 2*time.Minute, time.Hour)), Throw: new(false),
	}
	if t.r.IntN(3) == 0 {
		t.Add(messages.Op{Kind: messages.OpState, StateCommand: command})
		return nil
	}
	result, err := t.SharedState(ctx, command)
	t.seen = append(t.seen, fmt.Sprint(result.Success, result.Value))
	return err
}

func (t *wildTurn) converse() {
	if len(t.dialogs) == 0 {
		return
	}
	at := t.r.IntN(len(t.dialogs))
	chosen := t.dialogs[at]
	switch dialog := t.On(chosen.handle); t.r.IntN(9) {
	case 0, 1:
		dialog.Send(t.content())
	case 2:
		t.Multicast([]string{chosen.handle, t.dialogs[0].handle}, t.content())
	case 3:
		if !chosen.post {
			dialog.SetTimer(time.Minute)
		}
	case 4:
		dialog.CancelTimer()
	case 5:
		dialog.Move(pick(t.r, "g1", "g2"))
	case 6:
		dialog.Fail(7, "no: never", pick(t.r, func(*messages.Op) {}, client.Discard()))
		t.dialogs = slices.Delete(t.dialogs, at, at+1)
	default:
		dialog.End(pick(t.r, func(*messages.Op) {}, client.Discard(), client.Cleanup()))
		t.dialogs = slices.Delete(t.dialogs, at, at+1)
	}
}

// throughFile passes turns through the text of a case.
func throughFile(t *testing.T, turns []worker.PastTurn) (_ []worker.PastTurn, text string) {
	t.Helper()
	var file bytes.Buffer
	for _, turn := range turns {
		line, err := messages.EncodeSorted(turn)
		if err != nil {
			t.Fatal(err)
		}
		file.Write(append(line, '\n'))
	}
	text = file.String()
	read, err := worker.DecodeCase("case", &file)
	if err != nil {
		t.Fatal(err)
	}
	return read, text
}

var quiet = worker.WithLogger(slog.New(slog.DiscardHandler))

func TestAnUnchangedHandlerShowsNoDifference(t *testing.T) {
	kinds := map[messages.OpKind]int{}
	failures := 0
	mutants := 0
	for seed := range *seeds {
		broker := parleytest.Start(t, messages.Catalog{
			Contracts:    map[string]messages.Contract{"notes": {"note": messages.Any}},
			MessageTypes: map[string]messages.MessageType{"note": {}},
			Services: map[string]messages.Service{
				"a": {Lifetime: new(messages.Duration(time.Hour))},
				"b": {Contracts: []string{"notes"}},
			},
			Sinks: []string{"out.>"},
		})
		left := 0
		// The worker's clock is not the broker's, in neither time nor zone.
		zone := time.FixedZone("", 3600)
		clock := worker.WithClock(func() time.Time { return broker.Now().Add(-time.Second).In(zone) })
		for round := range 6 {
			for i := range 8 {
				broker.Post([]string{"a", "b"}[i%2], client.Content{}, client.ToGroup(fmt.Sprint("g", i%3)))
			}
			for _, service := range []string{"a", "b", "a", "b"} {
				ctx, stop := context.WithCancel(t.Context())
				left = 20
				handler := worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
					left--
					if left == 0 {
						stop()
					}
					return wild{seed}.Handle(ctx, tx)
				})
				_, err := worker.Drain(ctx, broker.Client(service), handler,
					worker.MaxReaders(1), worker.MaxMessages(1+round%3/2), clock, quiet)
				stop()
				if err != nil && !errors.Is(err, context.Canceled) {
					t.Fatal(err)
				}
			}
			broker.Advance(70 * time.Second)
		}
		turns, _ := throughFile(t, slices.Concat(broker.Turns("a"), broker.Turns("b")))
		for _, turn := range turns {
			compared := turn.Rerun(t.Context(), wild{seed})
			if len(compared.Differences) > 0 {
				ops, _ := messages.Encode(compared.Ops)
				_, text := throughFile(t, []worker.PastTurn{turn})
				t.Fatalf("seed %d: %q\nturn: %s\nops: %s", seed, compared.Differences, text, ops)
			}
			if turn.Outcome == worker.Failed {
				failures++
			}
			for i, op := range turn.Ops {
				kinds[op.Kind]++
				// Had the turn not sent this, the handler's sending it would be news.
				switch op.Kind {
				case messages.OpSend, messages.OpPost, messages.OpPublish, messages.OpEnd:
					without := turn
					without.Ops = slices.Delete(slices.Clone(turn.Ops), i, i+1)
					mutants++
					if len(without.Rerun(t.Context(), wild{seed}).Differences) == 0 {
						t.Fatalf("seed %d: position %d shows no difference without op %d", seed, turn.Position, i)
					}
				}
			}
		}
	}
	t.Log(kinds, failures, "failed turns", mutants, "mutants")
	if len(kinds) != 9 || failures == 0 {
		t.Errorf("the turns had only %v, and %d failures", slices.Sorted(maps.Keys(kinds)), failures)
	}
}
