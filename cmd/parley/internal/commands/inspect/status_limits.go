package inspect

import (
	"context"
	"slices"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/messages"
)

// limitedColumn comes after READY.
const limitedColumn = 5

func hasLimitedGroups(status *messages.Status) bool {
	return slices.ContainsFunc(status.Services, func(service messages.ServiceStatus) bool {
		return service.Limited > 0
	})
}

// adviseOnLimits names the services whose groups wait for a limit, with their limits.
func adviseOnLimits(ctx context.Context, g *cli.Globals, status *messages.Status) (lines []string) {
	// A user may have only the right to read the status.
	catalog, _ := cli.AskCatalog(ctx, g)
	for _, service := range status.Services {
		if service.Limited == 0 {
			continue
		}
		finding := service.Name + ": " + display.Counted(service.Limited, "limited group")
		if catalog != nil {
			finding += "; its limits are " + messages.DescribeLimits(catalog.Services[service.Name].Limits)
		}
		advice := display.Step("See which", g.Suggest("groups", service.Name, "--status limited"))
		lines = append(lines, "", finding+".", advice)
	}
	return lines
}
