package broker

import (
	"fmt"
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

// atSizes times the step that prepare returns, on a new broker for each size.
func atSizes(b *testing.B, prepare func(c core, size int) (step func()), sizes ...int) {
	for _, size := range sizes {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			step := prepare(newCore(b), size)
			for b.Loop() {
				step()
			}
		})
	}
}

// turn receives the next message and commits a post in its place, so that the size stays.
func (c core) turn() {
	delivery := c.take(messages.Receive{})
	c.run(delivery.Tx, postInto(delivery.Group))
}

func BenchmarkNextGroup(b *testing.B) {
	atSizes(b, func(c core, groups int) func() {
		c.fill(groups, postApart)
		return c.turn
	}, 1000, 1_000_000)
}

// Each step fires the next timer, receives it, and sets it again behind all the others.
func BenchmarkNextDeadline(b *testing.B) {
	atSizes(b, func(c core, groups int) func() {
		c.fill(groups, func(i int) messages.Op {
			return timerIn(fmt.Sprint("g", i), "t", time.Duration(i+1)*time.Second)
		})
		return c.tick(groups)
	}, 1000, 1_000_000)
}

func (c core) tick(timers int) func() {
	return func() {
		c.pass(time.Second)
		delivery := c.take(messages.Receive{})
		c.run(delivery.Tx, timerIn("", delivery.Messages[0].Name, time.Duration(timers)*time.Second))
	}
}

// The cost of these steps should not follow the size.
func BenchmarkStep(b *testing.B) {
	for _, bench := range []struct {
		name    string
		prepare func(c core, size int) func()
	}{
		{"DialogsInAGroup", func(c core, size int) func() {
			c.fill(size, postTogether)
			return c.turn
		}},
		{"TimersInAGroup", func(c core, size int) func() {
			c.fill(size, func(i int) messages.Op { return timerIn("g", fmt.Sprint(i), time.Duration(i+1)*time.Second) })
			return c.tick(size)
		}},
		{"ListEndpoints", func(c core, size int) func() {
			c.fill(size, postTogether)
			return func() {
				c.giveBack(messages.Rollback{Tx: c.take(messages.Receive{Endpoints: true}).Tx, Release: true})
			}
		}},
		{"StatusOfParked", func(c core, size int) func() {
			c.fill(size, postApart)
			for range size {
				c.giveBack(messages.Rollback{Tx: c.take(messages.Receive{}).Tx, GiveUp: true})
			}
			return func() { operate[messages.Status](c, messages.VerbStatus, `{}`) }
		}},
		{"MoveUnread", func(c core, size int) func() {
			c.fillDialog(size)
			return func() {
				c.run("", messages.Op{Kind: messages.OpMove, Handle: "~t1", Group: "h"},
					messages.Op{Kind: messages.OpMove, Handle: "~t1", Group: "g"})
			}
		}},
	} {
		b.Run(bench.name, func(b *testing.B) { atSizes(b, bench.prepare, 1000, 100_000) })
	}
}

// The cost of these jobs per item should not follow the size.
func BenchmarkJob(b *testing.B) {
	spread := func(c core, size int) { c.fill(size, postApart) }
	gather := func(c core, size int) { c.fill(size, postTogether) }
	peek := func(c core, _ int) { c.peekAll(messages.DefaultPage, func() {}) }
	oneByOne := func(c core, size int) {
		var tx string
		for range size {
			tx = c.take(messages.Receive{Tx: tx}).Tx
		}
		c.run(tx)
	}
	for _, bench := range []struct {
		name         string
		size         int
		prepare, job func(c core, size int)
	}{
		{"Commit", messages.MaxHeld, core.fillDialog, func(c core, size int) {
			c.run(c.take(messages.Receive{Max: &size}).Tx)
		}},
		{"Rollback", messages.MaxHeld, core.fillDialog, func(c core, size int) {
			c.giveBack(messages.Rollback{Tx: c.take(messages.Receive{Max: &size}).Tx})
		}},
		{"ReceivesOfADialog", messages.MaxHeld, core.fillDialog, oneByOne},
		{"ReceivesOfDialogs", messages.MaxHeld, gather, oneByOne},
		{"ReceivesOfGroups", messages.MaxHeld, spread, oneByOne},
		{"PeekADialog", 100_000, core.fillDialog, peek},
		{"PeekDialogs", 100_000, gather, peek},
		{"EndUnread", 100_000, core.fillDialog, func(c core, _ int) {
			c.run("", messages.Op{Kind: messages.OpEnd, Handle: "~t1"})
		}},
		{"DropGroups", 100_000, spread, func(c core, _ int) {
			operate[messages.CatalogChanges](c, messages.VerbDrop, `{"kind":"service","name":"a"}`)
		}},
	} {
		for _, size := range []int{bench.size / 10, bench.size} {
			b.Run(fmt.Sprint(bench.name, "/", size), func(b *testing.B) {
				for range b.N {
					b.StopTimer()
					c := newCore(b)
					bench.prepare(c, size)
					b.StartTimer()
					bench.job(c, size)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/item")
			})
		}
	}
}
