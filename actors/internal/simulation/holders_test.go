package simulation

import (
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/messages"
)

// holder is a transaction to which a process gave a group. Its times are the broker's.
type holder struct {
	service string
	messages.Delivery
	// until is when it lapses, and zero once it has ended.
	until time.Time
}

func (h *holder) holdsAt(now time.Time) bool { return now.Before(h.until) }

// checkHolders takes a process's replies in the order in which it decided them.
func (p *process) checkHolders(c *requestCopy, reply *messages.Reply) {
	var token string
	switch request := c.request; {
	case reply.Error != nil:
	case request.Renew != nil:
		token = request.Renew.Tx
	case request.Rollback != nil:
		token = request.Rollback.Tx
	case request.Commit != nil && !p.committed[c.exchange] && strings.HasPrefix(request.Commit.Tx, p.epoch+"."):
		// Any other commit with a token succeeds only as a repeat. A successor may answer that first.
		token = request.Commit.Tx
		p.committed[c.exchange] = true
	}
	if token != "" {
		p.useToken(c, token)
	}
	for _, delivery := range reply.Deliveries {
		now := *delivery.Now
		for _, h := range p.holders {
			if h.service == c.name && h.Group == delivery.Group && h.holdsAt(now) {
				p.failf("one holder: group %s went to %s while %s held it", delivery.Group, delivery.Tx, h.Tx)
			}
		}
		p.holders = append(p.holders, &holder{c.name, delivery, now.Add(time.Duration(c.request.Receive.LockFor))})
		p.checkLimits(c, &delivery)
	}
}

func (p *process) useToken(c *requestCopy, token string) {
	at := slices.IndexFunc(p.holders, func(h *holder) bool { return h.Tx == token && h.holdsAt(c.handled) })
	if at < 0 {
		p.failf("one holder: %s was used after it had lost its group", token)
		return
	}
	h := p.holders[at]
	if c.request.Renew == nil {
		h.until = time.Time{}
	} else if renewed := c.handled.Add(time.Duration(c.request.Renew.LockFor)); renewed.After(h.until) {
		h.until = renewed
	}
}

// checkLimits counts the latest delivery with all that its process made before.
func (p *process) checkLimits(c *requestCopy, delivery *messages.Delivery) {
	now := *delivery.Now
	for _, limit := range p.limits {
		value := valueOf(&delivery.Messages[0], limit.PerHeader)
		differs := func(m messages.Message) bool { return valueOf(&m, limit.PerHeader) != value }
		if slices.ContainsFunc(delivery.Messages, differs) {
			p.failf("limits: delivery %s holds more than one value", delivery.Tx)
		}
		if value == exempt {
			continue
		}
		span := time.Duration(limit.Rate.Per)
		held, recent := 0, 0
		for _, h := range p.holders {
			if h.service != c.name || valueOf(&h.Messages[0], limit.PerHeader) != value {
				continue
			}
			if h.holdsAt(now) {
				held++
			}
			if now.Sub(*h.Now) < span {
				recent += len(h.Messages)
			}
		}
		if held > limit.Concurrent || recent > limit.Rate.Count {
			p.failf("limits: %s has %d held and %d recent for %q, under %+v", c.name, held, recent, value, limit)
		}
		if held == limit.Concurrent {
			p.tally["concurrency reached"]++
		}
		if recent == limit.Rate.Count && span > 0 {
			p.tally["rate reached"]++
		}
		p.checkOtherLeaders(c, now.Sub(p.firstStep()), span)
	}
}

// checkOtherLeaders needs no clock that they share. No span holds deliveries of two leaders, if each
// delivers only before the next leads, and that one first waits out the span.
func (p *process) checkOtherLeaders(c *requestCopy, led, span time.Duration) {
	for _, other := range p.leaders {
		isLater := other.epochNumber > p.epochNumber
		switch {
		case isLater && c.arrived.After(other.ledAt):
			p.failf("limits: epoch %s delivered after epoch %s had begun", p.epoch, other.epoch)
		case isLater || other == p || len(other.holders) == 0:
		case led < span:
			p.failf("limits: epoch %s delivered %s after its start, within a rate's span of epoch %s",
				p.epoch, led, other.epoch)
		default:
			p.tally["rate waited out"]++
		}
	}
}

const exempt = "exempt"

// valueOf returns the bound that a message is under.
func valueOf(m *messages.Message, header string) string {
	if header != "" && strings.HasPrefix(m.Type, "parley/") {
		return exempt
	}
	return m.Headers[header]
}
