package leader

import (
	"context"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/edge/metrics"
	"github.com/parley/parley/messages"
)

// Describe adds the journal's and the disk's figures to a status.
func (l *Leader) Describe(resources *messages.Resources) { l.keeper.Describe(resources) }

// ReadFigures joins the pages of the status, and adds each service's traffic. It has no status while the
// process does not lead.
func (c *Current) ReadFigures(ctx context.Context) (metrics.Reading, error) {
	whole := metrics.Reading{Traffic: map[string]broker.Traffic{}}
	l := c.Load()
	if l == nil {
		return whole, nil
	}
	query := messages.StatusQuery{Resources: true}
	for {
		var page *messages.Status
		var refusal *messages.Error
		err := l.engine.Do(ctx, func(core *broker.Broker) {
			page, refusal = core.Status(query)
			if refusal == nil {
				core.CopyTraffic(whole.Traffic, page.Services)
			}
		})
		if err != nil {
			return metrics.Reading{}, err
		}
		if refusal != nil {
			return metrics.Reading{}, refusal
		}
		if whole.Status == nil {
			whole.Status = page
		} else {
			whole.Status.Services = append(whole.Status.Services, page.Services...)
		}
		if page.Next == "" {
			return whole, nil
		}
		query.After = page.Next
	}
}
