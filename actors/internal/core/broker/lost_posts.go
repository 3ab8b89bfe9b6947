package broker

import (
	"cmp"
	"log/slog"

	"github.com/parley/parley/messages"
)

// LostPosts is posts without a reply subject that could not be kept.
type LostPosts struct {
	// Service is empty if it is not known, or not in the catalog.
	Service string
	Reason  string
	Count   int
}

// Log tells an operator of the loss.
func (l LostPosts) Log(logger *slog.Logger) {
	logger.Error("posts without a reply subject were lost",
		"service", cmp.Or(l.Service, messages.FromPost), "count", l.Count, "reason", l.Reason)
}

// CountLost adds to the lost posts in the status.
func (b *Broker) CountLost(count int) { b.lostPosts += uint64(count) }

// AnnounceLost tells of lost posts in the log, and by an advisory.
func (b *Broker) AnnounceLost(lost LostPosts) {
	lost.Log(b.config.Logger)
	advisory := &messages.Advisory{
		Kind: messages.AdvisoryLostPosts, Service: cmp.Or(lost.Service, messages.FromPost),
		Reason: lost.Reason, Position: b.Position(), Count: lost.Count,
	}
	announce(b, messages.Subjects(b.config.Name).Advisory(advisory.Kind, advisory.Service), advisory, len(lost.Reason))
}
