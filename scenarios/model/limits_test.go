package model

import (
	"maps"
	"slices"
	"time"

	"github.com/parley/parley/messages"
)

const merchantHeader = "merchant"

var limitHeaders = []string{merchantHeader, ""}

// handout is one message that was delivered, as the limits of a whole service or those by header count it.
type handout struct {
	message
	header string
	group  place
	to     *transaction
	// at is when it was delivered, and span how long its rates were to remember that.
	at, span moment
}

func (g *game) drawHeaders() messages.Headers {
	if merchant := pick(g, "m", "n", ""); merchant != "" {
		return messages.Headers{merchantHeader: merchant}
	}
	return nil
}

// bound names the one that a message is under, among those of a header or, with none, of the whole service.
func bound(header string, m message) (name string, applies bool) {
	if header == "" {
		return "", true
	}
	return m.merchant, m.fromService()
}

func limitsBy(header string, limits []messages.DeliveryLimit) []messages.DeliveryLimit {
	return filter(limits, func(limit messages.DeliveryLimit) bool { return limit.PerHeader == header })
}

func longestSpan(limits []messages.DeliveryLimit) (span moment) {
	for _, limit := range limits {
		span = max(span, time.Duration(limit.Rate.Per))
	}
	return span
}

// room returns how many messages like this one a limit lets a group deliver now.
func (w *world) room(limit messages.DeliveryLimit, g place, m message) int {
	wanted, applies := bound(limit.PerHeader, m)
	if !applies {
		return messages.MaxHeld
	}
	span := time.Duration(limit.Rate.Per)
	held := map[place]bool{}
	recent := 0
	for _, h := range w.handouts {
		name, applies := bound(h.header, h.message)
		if h.group.service != g.service || h.header != limit.PerHeader || !applies || name != wanted {
			continue
		}
		if slices.Contains(w.transactions, h.to) {
			held[h.group] = true
		}
		if h.at+min(span, h.span) > w.now {
			recent++
		}
	}
	switch {
	case limit.Concurrent > 0 && len(held) >= limit.Concurrent && !held[g]:
		return 0
	case span == 0:
		return messages.MaxHeld
	case w.waitingOut[g.service] && w.now < w.restartedAt+span:
		return 0
	default:
		return max(0, limit.Rate.Count-recent)
	}
}

// withinLimits cuts an offer where a limit has no more room, or where the value changes.
func (w *world) withinLimits(g place, offered []message) []message {
	head := first(offered)
	for _, limit := range w.declared[g.service].Limits {
		offered = offered[:min(len(offered), w.room(limit, g, head))]
		differs := func(m message) bool { return m.merchant != head.merchant || m.fromService() != head.fromService() }
		if at := slices.IndexFunc(offered, differs); at >= 0 && limit.PerHeader != "" {
			offered = offered[:at]
		}
	}
	return offered
}

// handOut counts a delivered message under the limits that its service has now.
func (w *world) handOut(m message, g place, to *transaction) {
	for _, header := range limitHeaders {
		if limits := limitsBy(header, w.declared[g.service].Limits); len(limits) > 0 {
			w.handouts = append(w.handouts, handout{m, header, g, to, w.now, longestSpan(limits)})
		}
	}
}

// limited tells whether a group would be ready but for a limit.
func (w *world) limited(g place) bool {
	return w.holder(g) == nil && w.status(g) == messages.GroupReady && len(w.withinLimits(g, w.waiting(g)[:1])) == 0
}

// changeLimits prepares for new ones. A rate that is made longer may or may not count what the old one
// still remembers, so that is first waited out.
func (g *game) changeLimits(service string, limits []messages.DeliveryLimit) {
	for _, header := range limitHeaders {
		before := longestSpan(limitsBy(header, g.declared[service].Limits))
		after := longestSpan(limitsBy(header, limits))
		if after > before {
			g.advance(before, false)
		}
		for i, h := range g.handouts {
			if h.group.service == service && h.header == header {
				g.handouts[i].span = min(h.span, after)
			}
		}
	}
}

// endWaitingOut is for the services whose rates have all had their span since the restart.
func (w *world) endWaitingOut() {
	maps.DeleteFunc(w.waitingOut, func(service string, _ bool) bool {
		return w.now >= w.restartedAt+longestSpan(w.declared[service].Limits)
	})
}
