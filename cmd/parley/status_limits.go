package main

import (
	"context"
	"slices"

	"github.com/parley/parley/messages"
)

// limitedColumn comes after READY.
const limitedColumn = 5

func hasLimitedGroups(status *messages.Status) bool {
	return slices.ContainsFunc(status.Services, func(service messages.ServiceStatus) bool { return service.Limited > 0 })
}

// adviseOnLimits names the services whose groups wait for a limit, with their limits.
func adviseOnLimits(ctx context.Context, g *globals, status *messages.Status) (lines []string) {
	// A user may have the right to the status alone.
	catalog, _ := askCatalog(ctx, g)
	for _, service := range status.Services {
		if service.Limited == 0 {
			continue
		}
		finding := service.Name + ": " + counted(service.Limited, "limited group")
		if catalog != nil {
			finding += "; its limits are " + messages.DescribeLimits(catalog.Services[service.Name].Limits)
		}
		lines = append(lines, "", finding+".", step("See which", g.suggest("groups", service.Name, "--status limited")))
	}
	return lines
}
