package benchmarks

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/client"
)

func BenchmarkRequests(b *testing.B) {
	for _, count := range []int{1, 64} {
		row(b, fmt.Sprintf("calls, %d at once", count), func(b *testing.B, s *site) {
			s.measure(b, s.serving(answerer(), worker.MaxReaders(count)), s.calls(count, smallBytes))
		})
	}
	for _, count := range []int{100, 1000} {
		row(b, fmt.Sprintf("a dialog each, %d at once", count), func(b *testing.B, s *site) {
			asker := client.New(s.Connect(), "b")
			converse := func(ctx context.Context, _ int) error {
				begun, err := asker.Do(ctx, func(ops *client.Ops) { ops.Begin(service).Send(small()) })
				if err != nil {
					return err
				}
				handle := begun.Results[0].Handle
				answer, err := receive(ctx, asker, handle)
				if err == nil {
					_, err = asker.Consume(ctx, answer, func(ops *client.Ops) { ops.On(handle).End() })
				}
				return err
			}
			s.measure(b, s.serving(answerer(), worker.MaxReaders(64)), callers(count, 1, converse))
		})
	}
}

// Nobody receives the messages: this is the sender's cost.
func BenchmarkMulticast(b *testing.B) {
	for _, dialogs := range []int{100, 1000} {
		row(b, fmt.Sprintf("messages, to %d dialogs", dialogs), func(b *testing.B, s *site) {
			handles := make([]string, dialogs)
			s.fill(b, dialogs, 1000, func(ops *client.Ops, i int) {
				handles[i] = strconv.Itoa(i)
				ops.Begin("b", client.Handle(handles[i]))
			})
			s.measure(b, s.commits(1, dialogs, func(ops *client.Ops) { ops.Multicast(handles, small()) }))
		})
	}
}

// Each group sets its timer again when it fires. The times are how late the handler began.
func BenchmarkTimers(b *testing.B) {
	for _, timers := range []struct {
		groups int
		every  time.Duration
	}{{100, 100 * time.Millisecond}, {10_000, time.Millisecond}, {100_000, time.Millisecond}} {
		row(b, fmt.Sprintf("firings, %d groups, after %s", timers.groups, timers.every), func(b *testing.B, s *site) {
			set := func(ops *client.Ops, options ...client.OpOption) {
				ops.SetTimer("tick", timers.every, options...)
				ops.SetState(time.Now().Add(timers.every), options...)
			}
			s.fill(b, timers.groups, 1000, func(ops *client.Ops, i int) { set(ops, client.Group(strconv.Itoa(i))) })
			s.measure(b, func(ctx context.Context, m *meter) error {
				return s.serving(worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
					var due time.Time
					if err := due.UnmarshalJSON(tx.Delivery.State); err != nil {
						return err
					}
					m.note(1, due)
					set(&tx.Ops)
					return nil
				}), worker.MaxReaders(256))(ctx, m)
			})
		})
	}
}
