package inspect

import (
	"fmt"
	"strconv"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/statuswords"
	"github.com/parley/parley/messages"
)

// describeRoutes gives a table of them, if there are any.
func describeRoutes(status *messages.Status) []string {
	if len(status.Routes) == 0 {
		return nil
	}
	lines := display.TableOf(status.Routes, append([]string{"ROUTE", "SERVICE"}, routeColumns...),
		func(route *messages.RouteStatus) []string {
			return append([]string{route.Broker, route.Service}, routeCells(route)...)
		})
	if status.MoreRoutes > 0 {
		lines = append(lines, fmt.Sprintf("and %d more; name a service to see its own", status.MoreRoutes))
	}
	return append([]string{""}, lines...)
}

var routeColumns = []string{"DEPTH", "OLDEST", "SENT", "RECEIVED", "STATE"}

func routeCells(route *messages.RouteStatus) []string {
	return []string{
		strconv.Itoa(route.Depth), display.Waited(route.Depth, route.OldestWait),
		strconv.FormatUint(route.Sent, 10), strconv.FormatUint(route.Received, 10), statuswords.Route(route.Problem),
	}
}

// adviseOnRoutes tells each problem once, though it may hold up the routes of many services. The title
// starts each finding.
func adviseOnRoutes(g *cli.Globals, title string, status *messages.Status) (lines []string) {
	told := map[[2]string]bool{}
	for _, route := range status.Routes {
		problem := [2]string{route.Broker, route.Problem}
		if route.Problem == "" || told[problem] {
			continue
		}
		told[problem] = true
		finding := fmt.Sprintf("%s to %s: %s. It goes on by itself.", title, route.Broker, route.Problem)
		lines = append(lines, "", finding, display.Step("See that broker", g.At(route.Broker).Suggest("status", "")))
	}
	return lines
}

// whereabouts tells that a row of a broker's status is not all of its service.
func whereabouts(service *messages.ServiceStatus, broker string) string {
	if where := statuswords.Whereabouts(service, broker); where != "" {
		return "; " + where
	}
	return ""
}
