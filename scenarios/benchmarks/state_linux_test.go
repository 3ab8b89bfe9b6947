package benchmarks

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const (
	keys = 100_000
	hour = messages.Duration(time.Hour)
)

var counter = client.Key[int]{Name: "hot", TTL: time.Hour}

func write(key int) messages.StateCommand {
	return messages.StateCommand{Command: messages.AddOrUpdate, Key: strconv.Itoa(key), Value: small().JSON, TTL: hour}
}

func (s *site) commands(count int, next func() messages.StateCommand) load {
	return callers(count, 1, func(ctx context.Context, _ int) error {
		result, err := s.client.State(ctx, next())
		if err == nil && !result.Success {
			return errors.New(result.Message)
		}
		return err
	})
}

func (s *site) writes() load {
	return s.commands(256, func() messages.StateCommand { return write(rand.N(keys)) })
}

func BenchmarkState(b *testing.B) {
	row(b, "writes, 256 callers", func(b *testing.B, s *site) { s.measure(b, s.writes()) })
	for _, count := range []int{1, 256} {
		row(b, fmt.Sprintf("reads, %d at once", count), func(b *testing.B, s *site) {
			s.fill(b, keys, 1000, func(ops *client.Ops, i int) {
				ops.Add(messages.Op{Kind: messages.OpState, StateCommand: write(i)})
			})
			s.measure(b, s.commands(count, func() messages.StateCommand {
				return messages.StateCommand{Command: messages.TryGetValue, Key: strconv.Itoa(rand.N(keys))}
			}))
		})
	}
}

func BenchmarkHotKey(b *testing.B) {
	row(b, "increments, 256 callers", func(b *testing.B, s *site) {
		s.measure(b, s.commands(256, func() messages.StateCommand {
			return messages.StateCommand{Command: messages.Increment, Key: counter.Name, TTL: hour}
		}))
	})
	row(b, "turns that stage an increment, 256 handlers", func(b *testing.B, s *site) {
		s.begin(b, 1000)
		s.measure(b, s.turns(256, worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
			counter.Stage(&tx.Ops, messages.Increment, 1)
			return bouncer(ctx, tx)
		})))
	})
	// These conflict with each other, and run again.
	for _, readers := range []int{8, 80} {
		row(b, fmt.Sprintf("turns that read the sum, %d handlers", readers), func(b *testing.B, s *site) {
			s.begin(b, 1000)
			s.measure(b, s.turns(readers, worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
				if _, err := counter.Increment(ctx, tx, 1); err != nil {
					return err
				}
				return bouncer(ctx, tx)
			})))
		})
	}
}
