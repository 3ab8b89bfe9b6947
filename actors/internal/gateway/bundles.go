package gateway

import (
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/bundle"
)

// admitMessage takes what arrives. Each item of a bundle is admitted as if it had come by itself to the
// bundle's subject, for which NATS has checked the caller's right.
func (g *Gateway) admitMessage(message *nats.Msg) {
	area, rest := g.split(message.Subject)
	if !bundle.Is(message) || area != "call" && area != "api" {
		g.admit(message, false)
		return
	}
	items, err := bundle.Read(message.Data)
	if err != nil {
		caller := newCaller(message, g.safeReply(message.Reply), verbIndex(area, rest), time.Now())
		g.Stats.arrive(caller.Verb)
		g.refuseNow(caller, messages.BadRequest.Errorf("the bundle cannot be read: %v", err))
		return
	}
	for _, item := range items {
		alone := &nats.Msg{Subject: message.Subject, Sub: message.Sub, Reply: item.Reply, Header: item.Header, Data: item.Data}
		g.admit(alone, true)
	}
}

// answerBundles gathers the answers to bundled requests that leave at one moment. An answer joins only
// when it may be sent, and the last to do so sends all.
type answerBundles struct {
	mutex sync.Mutex
	// due counts the answers that have been prepared, and have yet to join.
	due     int
	byInbox map[string]*answerBundle
}

type answerBundle struct {
	bundle.Builder
	// tokens are those that its answers hand out.
	tokens broker.Tokens
}

func (b *answerBundles) expect() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.due++
}

// publishBundled sends an answer that has been expected.
func (g *Gateway) publishBundled(answer *nats.Msg, tokens broker.Tokens) {
	b := &g.bundles
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.due--
	isAlone := b.due == 0 && len(b.byInbox) == 0
	if isAlone || !g.addToBundle(answer, tokens) {
		g.publish(answer, tokens)
	}
	if b.due > 0 {
		return
	}
	for inbox, gathered := range b.byInbox {
		g.publishBundle(inbox, gathered)
	}
	clear(b.byInbox)
}

// addToBundle reports false for an answer that must go by itself.
func (g *Gateway) addToBundle(answer *nats.Msg, tokens broker.Tokens) bool {
	inbox := bundle.Inbox(answer.Subject)
	gathered := g.bundles.byInbox[inbox]
	if gathered == nil {
		if !isSafeSubject(inbox) || g.relay.Covers(inbox) {
			return false
		}
		if g.bundles.byInbox == nil {
			g.bundles.byInbox = map[string]*answerBundle{}
		}
		gathered = &answerBundle{}
		g.bundles.byInbox[inbox] = gathered
	}
	item := bundle.Item{Reply: answer.Subject, Header: answer.Header, Data: answer.Data}
	// A message's tokens are released together if it reaches nobody, so they must be one run.
	joined, isRun := joinTokens(gathered.tokens, tokens)
	if !isRun || !gathered.Add(item, g.Limits()) {
		g.publishBundle(inbox, gathered)
		joined = tokens
		if !gathered.Add(item, g.Limits()) {
			return false
		}
	}
	gathered.tokens = joined
	return true
}

func joinTokens(first, second broker.Tokens) (_ broker.Tokens, isRun bool) {
	switch {
	case first.Last == first.After:
		return second, true
	case second.Last == second.After:
		return first, true
	default:
		return broker.Tokens{After: first.After, Last: second.Last}, first.Last == second.After
	}
}

func (g *Gateway) publishBundle(inbox string, gathered *answerBundle) {
	if gathered.Len() > 0 {
		g.publish(gathered.Take(inbox), gathered.tokens)
		gathered.tokens = broker.Tokens{}
	}
}
