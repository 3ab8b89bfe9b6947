package inspect

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/cmd/parley/internal/statuspages"
	"github.com/parley/parley/cmd/parley/internal/statuswords"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type statusCommand struct {
	Service input.NonEmpty `arg:"" optional:"" predictor:"service" help:"Show only this service."`
}

func (*statusCommand) Help() string {
	return `DEPTH counts unconsumed messages, and OLDEST is the age of the first. READY, LOCKED, RETRYING and PARKED
count groups, as does LIMITED while any waits for a limit. READERS counts waiting receives, HALF-ENDED dialogs that
have failed or that only the other side has ended, and DEAD dead letters. Once the state takes 1 MiB, a table above
shows the services that hold most of it. Sources, sinks and routes to other brokers have tables of their own. A
named service that lives on other brokers has a row for each, and for each route in which something waits for it.
Below them are the commands that mend what needs it.

Example:

  parley status
  parley status orders --json`
}

func (c *statusCommand) Run(ctx context.Context, g *cli.Globals) error {
	query := messages.StatusQuery{
		Service:   string(c.Service),
		Resources: true,
		Page:      messages.Page{Limit: messages.MaxPage},
	}
	brokers, err := serviceBrokers(ctx, g, query.Service)
	if err != nil {
		return err
	}
	if brokers != nil {
		return showAcross(ctx, g, brokers, query)
	}
	fetch := func(ctx context.Context, query messages.StatusQuery) (*messages.Status, error) {
		return cli.AskAdmin(ctx, g, (*client.Admin).Status, query)
	}
	status, err := statuspages.Join(ctx, fetch, query)
	if err != nil {
		return err
	}
	lines := describeStatus(g, status, c.Service != "")
	if hasLimitedGroups(status) && !g.JSON {
		lines = append(lines, adviseOnLimits(ctx, g, status)...)
	}
	return cli.Show(g, status, lines...)
}

func describeStatus(g *cli.Globals, status *messages.Status, oneService bool) []string {
	lines := []string{
		fmt.Sprintf("Broker %s, epoch %d, position %d", status.Broker, status.Epoch, status.Position),
		fmt.Sprintf("%s, %s, %s, %s, %s, %s",
			display.Counted(status.Messages, "message"), display.Counted(status.Groups, "group"),
			display.Counted(status.Endpoints, "endpoint"), display.Counted(status.Transactions, "open transaction"),
			display.Counted(status.DeadLetters, "dead letter"), display.Counted(status.Keys, "key")),
	}
	lines = slices.Concat(lines, describeResources(status), cli.DescribeClock(g, status), describeNodes(status.Nodes),
		describeStateByService(status, oneService), []string{""})
	if len(status.Services)+len(status.Sinks)+len(status.Routes) == 0 {
		return append(lines, "No services yet. Try:  echo 'services: {orders: {}}' | "+g.Suggest("apply -", ""))
	}
	lines = slices.Concat(lines, describeServices("SERVICE", status.Broker, status.Services),
		describeRelays(status), describeRoutes(status))
	for i := range status.Services {
		lines = append(lines, adviseOnService(g, &status.Services[i])...)
	}
	return slices.Concat(lines, adviseOnRelays(g, status), adviseOnRoutes(g, "Route", status))
}

// describeServices gives a table, whose first column has the title. If they are all of one broker, it tells
// which live elsewhere.
func describeServices(title, broker string, services []messages.ServiceStatus) []string {
	header := []string{
		title, "DEPTH", "OLDEST", "READERS", "READY", "LOCKED", "RETRYING", "PARKED", "HALF-ENDED", "DEAD", "STATE",
	}
	showsLimited := hasLimitedGroups(&messages.Status{Services: services})
	if showsLimited {
		header = slices.Insert(header, limitedColumn, "LIMITED")
	}
	return display.TableOf(services, header, func(service *messages.ServiceStatus) []string {
		row := []string{service.Name, strconv.Itoa(service.Depth), display.Waited(service.Depth, service.OldestWait)}
		counts := []int{
			service.Readers, service.Ready, service.Locked, service.Retrying, service.Parked,
			total(service.HalfEnded), service.DeadLetters,
		}
		for _, count := range counts {
			row = append(row, strconv.Itoa(count))
		}
		if showsLimited {
			row = slices.Insert(row, limitedColumn, strconv.Itoa(service.Limited))
		}
		return append(row, queueState(service)+whereabouts(service, broker))
	})
}

func total(ages messages.HalfEnded) int {
	return ages.UnderMinute + ages.UnderHour + ages.UnderDay + ages.Older
}

// adviseOnService names what needs an operator, with the commands for it.
func adviseOnService(g *cli.Globals, service *messages.ServiceStatus) (lines []string) {
	name := service.Name
	advise := func(finding string, steps ...string) {
		lines = append(lines, "", name+": "+finding+".")
		lines = append(lines, steps...)
	}
	if service.Paused {
		steps := []string{display.Step("Resume it", g.Suggest("resume", name))}
		if service.PausedBy != "" {
			peek := g.Suggest("peek", name, shell.Flag("--group", service.PausedBy))
			steps = append(steps, display.Step("See the cause", peek))
		}
		advise("the queue is paused", steps...)
	}
	if service.AtQuota() {
		advise(fmt.Sprintf("at its max_depth of %d, so new dialogs and posts for it get full, and its sources wait",
			service.MaxDepth), display.Step("See what waits", g.Suggest("groups", name)))
	}
	if service.Parked > 0 {
		finding := display.Counted(service.Parked, "parked group")
		if !service.ParkedDeadline.IsZero() {
			finding += "; the earliest deadline is " + display.Moment(service.ParkedDeadline)
		}
		advise(finding,
			display.Step("See why", g.Suggest("groups", name, "--status parked")),
			display.Step("Try again", g.Suggest("resume", name, "--all")))
	}
	if service.Retrying > 0 {
		advise(display.Counted(service.Retrying, "retrying group"),
			display.Step("See why", g.Suggest("groups", name, "--status retrying")))
	}
	if ages := service.HalfEnded; total(ages) > 0 {
		count := display.Counted(total(ages), "half-ended dialog")
		finding := fmt.Sprintf("%s: %d under 1m, %d under 1h, %d under 1d, %d older",
			count, ages.UnderMinute, ages.UnderHour, ages.UnderDay, ages.Older)
		advise(finding, display.Step("List", g.Suggest("dialogs", name, "--half-ended")))
	}
	if service.DeadLetters > 0 {
		advise(display.Counted(service.DeadLetters, "dead letter"),
			display.Step("List", g.Suggest("dead list", "", shell.Flag("--service", name))))
	}
	return lines
}

func queueState(service *messages.ServiceStatus) string {
	state := statuswords.Service(service)
	if service.PauseReason != "" && !service.Dropped {
		state += ": " + display.Headline(service.PauseReason)
	}
	return state
}
