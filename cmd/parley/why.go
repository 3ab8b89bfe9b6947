package main

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages/client"
)

// groupArguments name one group.
type groupArguments struct {
	Service string `arg:"" predictor:"service" help:"The service that has the group."`
	Group   string `arg:"" predictor:"group" help:"The group's name."`
}

type whyCommand struct {
	Of     groupArguments `embed:""`
	Moment atFlag         `embed:""`
	From   storeFlag      `embed:""`
}

func (*whyCommand) Help() string {
	return `Follows the group's dialogs to whatever holds it up, on other brokers too, and names the command that mends it. Locks, readers and the limit that a group waits for show only for a running broker, without --at.

Example:

  parley why shop customer-7`
}

func (c *whyCommand) Run(ctx context.Context, g *globals) (err error) {
	var explanation *replay.Explanation
	live := c.From.Data == "" && c.Moment.At.IsZero()
	if live {
		explanation, err = ask(ctx, g, func(ctx context.Context, conn *nats.Conn) (*replay.Explanation, error) {
			return replay.Why(ctx, client.NewAdmin(conn, g.clientOptions()...), c.Of.Service, c.Of.Group)
		})
	} else if err = c.From.turnTo(ctx, g, c.Of.Service, &c.Of.Group); err == nil {
		explanation, err = askMoment(ctx, g, c.From, c.Moment.At, func(ctx context.Context, moment *replay.Moment) (*replay.Explanation, error) {
			return replay.Why(ctx, moment, c.Of.Service, c.Of.Group)
		})
	}
	if err != nil {
		return err
	}
	if live && explanation.NeedsHistory() {
		c.lookBack(ctx, g.at(explanation.Findings[0].Broker), explanation)
	}
	var lines []string
	for _, finding := range explanation.Findings {
		indent := strings.Repeat("  ", finding.Depth)
		lines = append(append(lines, indent+finding.Text), quoteLines(indent, finding.Detail)...)
		for _, advice := range c.advise(g.at(finding.Broker), finding, live) {
			lines = append(lines, indent+advice)
		}
	}
	if explanation.Cut {
		lines = append(lines, "There are more dialogs to follow; parley dialogs lists them.")
	}
	return show(g, explanation, lines...)
}

// lookBack only adds to an answer, so it may fail, as for a user with no right to the journal.
func (c *whyCommand) lookBack(ctx context.Context, g *globals, explanation *replay.Explanation) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(g.Timeout))
	defer cancel()
	_ = c.From.withHistory(ctx, g, func(ctx context.Context, history *replay.History, _ func()) error {
		return history.LookBack(ctx, explanation, replay.At{})
	})
}

// advise names remedies only for the present: one for the past could harm what has happened since.
func (c *whyCommand) advise(g *globals, finding replay.Finding, live bool) (lines []string) {
	service, group := option("--service", finding.Service), option("--group", finding.Group)
	switch finding.Obstacle {
	case replay.IsAbsent:
		lines = append(lines, step("What it did", c.From.suggestReading(g, "log "+service+" "+group, "")))
	case replay.WaitsForRoute:
		lines = append(lines, step("Its routes", g.suggest("status", "")))
	case replay.IsParked, replay.IsRetrying, replay.HasDeadLetters:
		if finding.Dialog != "" {
			lines = append(lines, step("What happened", c.From.suggestReading(g, "trace", strings.TrimPrefix(finding.Dialog, "~"))))
		}
	default:
	}
	if !live {
		return lines
	}
	remedies := map[replay.Remedy]string{
		replay.ResumeGroup: step("Try again now", g.suggest("resume", finding.Service, group)),
		replay.SkipMessage: step("Skip the first", g.suggest("skip", finding.Service, group, option("--message", finding.Message))),
		replay.UnlockGroup: step("If it is stuck", g.suggest("unlock", finding.Service, group)),
		replay.ResumeQueue: step("Let it flow", g.suggest("resume", finding.Service)),
		replay.StartWorker: step("Start a worker", g.suggest("work", finding.Service)+" -- PROGRAM"),
		replay.EndDialog:   step("End it", g.suggest("dialog end", finding.Handle, option("--as", finding.Service))),
		replay.Redrive:     step("Send them again", g.suggest("dead redrive", "", service, group)),
	}
	for _, remedy := range finding.Remedies {
		lines = append(lines, remedies[remedy])
	}
	return lines
}
