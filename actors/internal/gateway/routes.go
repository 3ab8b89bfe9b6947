package gateway

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/background"
	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/actors/internal/courier"
	"github.com/parley/parley/actors/internal/engine"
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
	if !g.submitInTurn(engine.Task{Run: func(b *broker.Broker) { b.StartCourier(needsTicks) }}) {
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
	packet, err := readPacket(from, message)
	if err != nil {
		g.badPackets.Do(func() {
			subject := messages.Clip(message.Subject, messages.MaxNameBytes)
			g.Logger.Warn("a message on a route's subject was dropped", "subject", subject, "error", err)
		})
		return
	}
	// If too much waits, the packet is dropped, and its sender tries again.
	handle := func(b *broker.Broker) { b.HandlePacket(from, packet) }
	g.engine.Submit(engine.Task{Run: handle, Bytes: 2 * len(message.Data)})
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
