package gateway

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/courier"
	"github.com/parley/parley/actors/internal/edge/checks"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

const routeArea = "route"

// runCourier gives the broker's courier its ticks, once it has another broker to deal with.
func (g *Gateway) runCourier(ctx context.Context) {
	if g.NoCourier {
		return
	}
	needed := make(chan struct{})
	needsTicks := sync.OnceFunc(func() { close(needed) })
	if !g.submitOrWait(engine.Task{Run: func(b *broker.Broker) { b.StartCourier(needsTicks) }}) {
		return
	}
	select {
	case <-needed:
	case <-ctx.Done():
	}
	// Ticks that piled up behind a busy broker would look like the other one's silence.
	var isWaiting atomic.Bool
	tick := engine.Task{Run: func(b *broker.Broker) {
		isWaiting.Store(false)
		b.TickCourier()
	}}
	background.Every(ctx, courier.TickInterval, func() {
		if !isWaiting.Swap(true) && !g.engine.Submit(tick) {
			isWaiting.Store(false)
		}
	})
}

// admitPacket takes the sender's name from the subject, which is what NATS permissions go by.
func (g *Gateway) admitPacket(from string, message *nats.Msg) {
	decoded, err := readPacket(from, message)
	if err != nil {
		g.badPackets.Do(func() {
			subject := messages.Clip(message.Subject, messages.MaxNameBytes)
			g.Logger.Warn("a message on a route's subject was dropped", "subject", subject, "error", err)
		})
		return
	}
	packet := &broker.Packet{Packet: decoded, From: from}
	task := engine.Task{Run: func(b *broker.Broker) { b.HandlePacket(packet) }, Bytes: 2 * len(message.Data)}
	// If too much waits, the packet is dropped, and its sender tries again.
	submit := func() { g.engine.Submit(task) }
	if packet.Batch == nil || !g.needsLine() {
		submit()
		return
	}
	// Costly checks hold up only the later batches from that broker for that service.
	sender := checks.Sender{Inbox: from + " " + packet.Batch.Service, Name: messages.ToRoute}
	if g.line.HasRoom(sender, task.Bytes) {
		left := packet.LeaveChecks(g.engine.Catalog(), g.Limits())
		g.checkInPlace(g.line.Enter(sender, task.Bytes, submit), packet.Batch.Service, left)
	}
}

func readPacket(from string, message *nats.Msg) (*events.Packet, error) {
	if refusal := messages.CheckBrokerName(from); refusal != nil {
		return nil, refusal
	}
	switch version := message.Header.Get(messages.HeaderRoute); version {
	case courier.Version:
		return courier.Decode(message.Data)
	case "":
		return nil, errors.New("it is not from a broker")
	default:
		return nil, fmt.Errorf("it has version %s of routes; use a newer Parley here", messages.Quote(version))
	}
}
