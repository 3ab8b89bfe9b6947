package history

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/cmd/parley/internal/stored"
	"github.com/parley/parley/messages/client"
)

type whyCommand struct {
	Of     input.GroupArguments `embed:""`
	Moment stored.AtFlag        `embed:""`
	From   stored.Flag          `embed:""`
}

func (*whyCommand) Help() string {
	return `Follows the group's dialogs to whatever holds it up, on other brokers too, and names the command that
mends it. Locks, readers and the limit that a group waits for show only for a running broker, without --at.

Example:

  parley why shop customer-7`
}

func (c *whyCommand) Run(ctx context.Context, g *cli.Globals) error {
	live := c.From.Data == "" && c.Moment.At.IsZero()
	explain := c.explainPast
	if live {
		explain = c.explainPresent
	}
	explanation, err := explain(ctx, g)
	if err != nil {
		return err
	}
	if live && explanation.NeedsHistory() {
		c.lookBack(ctx, g.At(explanation.Findings[0].Broker), explanation)
	}
	var lines []string
	for _, finding := range explanation.Findings {
		indent := strings.Repeat("  ", finding.Depth)
		lines = append(lines, indent+finding.Text)
		lines = append(lines, display.QuoteLines(indent, finding.Detail)...)
		for _, advice := range c.advise(g.At(finding.Broker), finding, live) {
			lines = append(lines, indent+advice)
		}
	}
	if explanation.Cut {
		lines = append(lines, "There are more dialogs to follow; parley dialogs lists them.")
	}
	return cli.Show(g, explanation, lines...)
}

func (c *whyCommand) explainPresent(ctx context.Context, g *cli.Globals) (*replay.Explanation, error) {
	return cli.Ask(ctx, g, func(ctx context.Context, conn *nats.Conn) (*replay.Explanation, error) {
		return replay.Why(ctx, client.NewAdmin(conn, g.ClientOptions()...), c.Of.Service, c.Of.Group)
	})
}

func (c *whyCommand) explainPast(ctx context.Context, g *cli.Globals) (*replay.Explanation, error) {
	if err := c.From.TurnTo(ctx, g, c.Of.Service, &c.Of.Group); err != nil {
		return nil, err
	}
	explain := func(ctx context.Context, moment *replay.Moment) (*replay.Explanation, error) {
		return replay.Why(ctx, moment, c.Of.Service, c.Of.Group)
	}
	return stored.AskMoment(ctx, g, c.From, c.Moment.At, explain)
}

// lookBack only adds to an answer, so it may fail, as for a user with no right to the journal.
func (c *whyCommand) lookBack(ctx context.Context, g *cli.Globals, explanation *replay.Explanation) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(g.Timeout))
	defer cancel()
	_ = c.From.WithHistory(ctx, g, func(ctx context.Context, history *replay.History, _ func()) error {
		return history.LookBack(ctx, explanation, replay.At{})
	})
}

// advise names remedies only for the present: one for the past could harm what has happened since.
func (c *whyCommand) advise(g *cli.Globals, finding replay.Finding, live bool) (lines []string) {
	service := shell.Flag("--service", finding.Service)
	group := shell.Flag("--group", finding.Group)
	switch finding.Obstacle {
	case replay.IsAbsent:
		lines = append(lines, display.Step("What it did", c.From.SuggestReading(g, "log "+service+" "+group, "")))
	case replay.WaitsForRoute:
		lines = append(lines, display.Step("Its routes", g.Suggest("status", "")))
	case replay.IsParked, replay.IsRetrying, replay.HasDeadLetters:
		if finding.Dialog != "" {
			dialog := strings.TrimPrefix(finding.Dialog, "~")
			lines = append(lines, display.Step("What happened", c.From.SuggestReading(g, "trace", dialog)))
		}
	default:
	}
	if !live {
		return lines
	}
	message := shell.Flag("--message", finding.Message)
	as := shell.Flag("--as", finding.Service)
	remedies := map[replay.Remedy]string{
		replay.ResumeGroup: display.Step("Try again now", g.Suggest("resume", finding.Service, group)),
		replay.SkipMessage: display.Step("Skip the first", g.Suggest("skip", finding.Service, group, message)),
		replay.UnlockGroup: display.Step("If it is stuck", g.Suggest("unlock", finding.Service, group)),
		replay.ResumeQueue: display.Step("Let it flow", g.Suggest("resume", finding.Service)),
		replay.StartWorker: display.Step("Start a worker", g.Suggest("work", finding.Service)+" -- PROGRAM"),
		replay.EndDialog:   display.Step("End it", g.Suggest("dialog end", finding.Handle, as)),
		replay.Redrive:     display.Step("Send them again", g.Suggest("dead redrive", "", service, group)),
	}
	for _, remedy := range finding.Remedies {
		lines = append(lines, remedies[remedy])
	}
	return lines
}
