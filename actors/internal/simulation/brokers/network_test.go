package brokers

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/courier"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// network is some brokers, their clock, and the packets between them.
type network struct {
	now     time.Time
	sites   []*site
	leaders uint64
	packets []packet
	// away gets no packets, and its own are lost.
	away *site
	// tamper, if set, changes each packet as it arrives.
	tamper func(*events.Packet)
}

type packet struct {
	from, to *site
	data     []byte
}

// failure ends a run, by a panic.
type failure struct{ error }

func newNetwork() *network { return &network{now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)} }

func (*network) failf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func (*network) must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// attempt returns the failure of a run, if it has one.
func attempt(run func()) (err error) {
	defer func() {
		switch reason := recover().(type) {
		case nil:
		case failure:
			err = reason.error
		default:
			panic(reason)
		}
	}()
	run()
	return nil
}

// failingLog ends a run in which a broker has logged an error, which is how it tells of a panic.
type failingLog struct{ *network }

func (failingLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelError }
func (l failingLog) WithAttrs([]slog.Attr) slog.Handler             { return l }
func (l failingLog) WithGroup(string) slog.Handler                  { return l }

func (l failingLog) Handle(_ context.Context, record slog.Record) error {
	text := record.Message
	for attribute := range record.Attrs {
		text += " " + attribute.String()
	}
	l.failf("%s", text)
	return nil
}

func (n *network) carry(from *site, out broker.Outgoing) {
	i := slices.IndexFunc(n.sites, func(to *site) bool {
		return messages.Subjects(to.name()).Route(from.name()) == out.To.ReplyTo
	})
	if i < 0 {
		return
	}
	sent := packet{from, n.sites[i], n.payload(out)}
	if limit := min(from.config.Limits.PayloadBytes, sent.to.config.Limits.PayloadBytes); len(sent.data) > limit {
		n.failf("a packet of %d bytes is past the max_payload of %d", len(sent.data), limit)
	}
	n.packets = append(n.packets, sent)
}

func (n *network) deliver(next packet) {
	if next.from == n.away || next.to == n.away {
		return
	}
	decoded, err := courier.Decode(next.data)
	n.must(err)
	if n.tamper != nil {
		n.tamper(decoded)
	}
	arrived := &broker.Packet{Packet: decoded, From: next.from.name()}
	for _, check := range arrived.LeaveChecks(next.to.core.Catalog(), next.to.config.Limits) {
		check.Verdicts.Finish()
	}
	next.to.run(func() { next.to.core.HandlePacket(arrived) })
}

// settle runs all that needs no time to pass.
func (n *network) settle() {
	for rounds := 0; ; rounds++ {
		for _, s := range n.sites {
			for s.run(func() {}); s.isDue(); {
				s.run(func() {})
			}
			s.flush()
		}
		if len(n.packets) == 0 {
			return
		}
		if rounds == 1000 {
			n.failf("the brokers never stop talking")
		}
		arriving := n.packets
		n.packets = nil
		for _, next := range arriving {
			n.deliver(next)
		}
	}
}

// tick gives the couriers some ticks, while the clock stands.
func (n *network) tick(count int) {
	for range count {
		for _, s := range n.sites {
			s.run(s.core.TickCourier)
		}
		n.settle()
	}
}

func (n *network) pass(span time.Duration) {
	n.now = n.now.Add(span)
	n.settle()
}
