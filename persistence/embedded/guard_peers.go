package embedded

import (
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/persistence"
)

const (
	checkSubject = "$PARLEY.CHECK"
	// checkPatience bounds the wait for a node that is frozen, or whose build does not answer.
	checkPatience = time.Second
	// patrolInterval is how often a node checks all its blocks, which a replica that catches up may
	// read without anyone having asked.
	patrolInterval = time.Hour
)

// checkRequest asks the other nodes to check their blocks, since any replica may serve a read.
type checkRequest struct {
	Stream string           `json:"stream"`
	Span   persistence.Span `json:"span"`
}

// peerGuards are the guards of a cluster's other nodes.
type peerGuards struct {
	conn  *nats.Conn
	count func() int

	mutex sync.Mutex
	asked map[checkRequest]time.Time
}

// joinGuards has a node answer the others' requests, and patrol its own blocks.
func (f *journalFiles) joinGuards() error {
	conn, err := f.server.Connect(nats.NoEcho())
	if err != nil {
		return err
	}
	count := func() int { return f.server.nats.Load().NumRemotes() }
	f.peers = &peerGuards{conn: conn, count: count, asked: map[checkRequest]time.Time{}}
	f.server.upkeep.repeat(patrolInterval, "cannot check the store's files", func(ctx context.Context) error {
		return f.guard.checkStore(f.server.store(), ctx.Err)
	})
	_, err = conn.Subscribe(checkSubject, func(asking *nats.Msg) {
		var request checkRequest
		if json.Unmarshal(asking.Data, &request) == nil && filepath.IsLocal(request.Stream) {
			// A block that cannot be checked cannot be read either, and that read reports it.
			_, _, _ = f.guard.checkSpan(f.server.streamBlocks(request.Stream), request.Span)
		}
		_ = asking.Respond(nil) // The node that asks does not wait for long.
	})
	return err
}

// ask waits for the other nodes, as far as they answer. A read goes ahead without those that do not.
func (p *peerGuards) ask(ctx context.Context, request checkRequest) {
	p.mutex.Lock()
	maps.DeleteFunc(p.asked, func(_ checkRequest, at time.Time) bool { return time.Since(at) > checkLifetime })
	_, recent := p.asked[request]
	p.mutex.Unlock()
	if recent {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	answers, err := p.conn.SubscribeSync(p.conn.NewInbox())
	if err != nil {
		return
	}
	defer func() { _ = answers.Unsubscribe() }() // It fails only if the server has stopped.
	data, _ := json.Marshal(request)             // Numbers and a text always encode.
	err = p.conn.PublishRequest(checkSubject, answers.Subject, data)
	for left := p.count(); left > 0 && err == nil; left-- {
		_, err = answers.NextMsgWithContext(ctx)
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.asked[request] = time.Now()
}
