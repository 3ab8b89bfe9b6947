package replay

import (
	"context"

	"github.com/parley/parley/messages"
)

func describeLimit(group *messages.Group) string {
	text := "waits for the limit of " + group.Limit + "."
	if !group.RetryAt.IsZero() {
		text += " That has room again at " + formatTime(group.RetryAt) + "."
	}
	return text
}

// explainPastLimits can only name a service's limits, since their use is never stored.
func (q *inquiry) explainPastLimits(ctx context.Context, at Finding) error {
	catalog, err := q.aboutGroup(at).Catalog(ctx)
	if err != nil {
		return err
	}
	if limits := catalog.Services[at.Service].Limits; len(limits) > 0 {
		q.find(at, IsLimited, "may have waited for a limit of its service: "+messages.DescribeLimits(limits)+".")
	}
	return nil
}
