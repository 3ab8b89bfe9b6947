// Package statuspages puts a broker's status together from its pages.
package statuspages

import (
	"context"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// Join returns the services, sources, sinks and routes of every page, with the totals of the last.
func Join(
	ctx context.Context,
	fetch func(context.Context, messages.StatusQuery) (*messages.Status, error),
	query messages.StatusQuery,
) (*messages.Status, error) {
	whole := &messages.Status{}
	for page, err := range client.Pages(ctx, fetch, query) {
		if err != nil {
			return nil, err
		}
		page.Services = append(whole.Services, page.Services...)
		page.Sources = append(whole.Sources, page.Sources...)
		page.Sinks = append(whole.Sinks, page.Sinks...)
		page.Routes = append(whole.Routes, page.Routes...)
		page.MoreRoutes += whole.MoreRoutes
		whole = page
	}
	return whole, nil
}
