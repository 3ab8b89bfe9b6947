package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/interrupt"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// bulkPage is how many groups or dialogs one request of a bulk command looks at.
const bulkPage = 1000

// bulkJob is a command that may change any number of things. It goes a page at a time, so that --timeout
// bounds each request and not the job, and it can tell how far it is.
type bulkJob struct {
	// verb, done and noun are as for [showAffected].
	verb, done, noun string
	dryRun           bool
	// isNamed tells that it is about one group or dialog, which it must not pass over.
	isNamed bool

	total messages.Affected
}

// pageJob does one page of a job.
type pageJob func(context.Context, *nats.Conn, messages.Page) (*messages.Affected, error)

// adminPages returns the pages of a job that the broker does.
func adminPages(
	g *cli.Globals, request func(context.Context, *client.Admin, messages.Page) (*messages.Affected, error),
) pageJob {
	return func(ctx context.Context, conn *nats.Conn, page messages.Page) (*messages.Affected, error) {
		admin := client.NewAdmin(conn, g.ClientOptions()...)
		defer admin.Close()
		return cli.Within(ctx, g, conn, 0, func(ctx context.Context) (*messages.Affected, error) {
			return request(ctx, admin, page)
		})
	}
}

// run does all pages. One that fails may still tell what it has done.
func (j *bulkJob) run(ctx context.Context, g *cli.Globals, doPage pageJob) error {
	conn, err := g.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	page := messages.Page{Limit: bulkPage}
	told := time.Now()
	for {
		// A signal waits for the end of the page, so that the count of what was done is exact.
		part, err := doPage(context.WithoutCancel(ctx), conn, page)
		if part != nil {
			j.add(part)
		}
		if err == nil && part.Next != "" {
			err = interrupt.Check(ctx)
		}
		switch {
		case err != nil && j.total.Count > 0 && !j.dryRun:
			return fmt.Errorf("%w. %s before that", err, j.describeProgress())
		case err != nil:
			return err
		case part.Next == "":
			return nil
		}
		page.After = part.Next
		if time.Since(told) >= cli.ProgressInterval && !g.JSON {
			told = time.Now()
			g.Note("%s so far.", j.describeProgress())
		}
	}
}

func (j *bulkJob) add(part *messages.Affected) {
	j.total.Position = max(j.total.Position, part.Position)
	j.total.Count += part.Count
	j.total.Locked += part.Locked
	j.total.Unread += part.Unread
	missing := messages.DefaultPage - len(j.total.Sample)
	j.total.Sample = append(j.total.Sample, part.Sample[:min(missing, len(part.Sample))]...)
}

func (j *bulkJob) describeProgress() string {
	if j.dryRun {
		return "Found " + display.Counted(j.total.Count, j.noun)
	}
	return j.done + " " + display.Counted(j.total.Count, j.noun)
}

// lines tell the outcome. The advice follows a change.
func (j *bulkJob) lines(advice ...string) []string {
	return describeAffected(&j.total, j.dryRun, j.verb, j.done, j.noun, advice...)
}

// failure is for a script that must know whether what it named was changed.
func (j *bulkJob) failure() error {
	if j.isNamed && j.total.Locked > 0 {
		return messages.GroupLocked.Errorf("a transaction holds the group; try again when that has ended, or unlock it")
	}
	return nil
}

// runAndShow is for a job with nothing more to tell.
func (j *bulkJob) runAndShow(ctx context.Context, g *cli.Globals, doPage pageJob, advice ...string) error {
	if err := j.run(ctx, g, doPage); err != nil {
		return err
	}
	return errors.Join(cli.Show(g, j.total, j.lines(advice...)...), j.failure())
}

// adviseOnLetters names the command that lists those of a service, or of one of its groups.
func adviseOnLetters(g *cli.Globals, service string, group input.NonEmpty) string {
	filter := []string{shell.Flag("--service", service)}
	if group != "" {
		filter = append(filter, shell.Flag("--group", string(group)))
	}
	return "Dead letters: " + g.Suggest("dead list", "", filter...)
}

func describeAffected(affected *messages.Affected, dryRun bool, verb, done, noun string, advice ...string) []string {
	var lines []string
	for _, name := range affected.Sample {
		lines = append(lines, "  "+name)
	}
	if more := affected.Count - len(affected.Sample); more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}
	switch count := display.Counted(affected.Count, noun); {
	case affected.Count == 0:
		lines = []string{fmt.Sprintf("No %s to %s.", noun, verb)}
	case dryRun:
		lines = append([]string{fmt.Sprintf("Dry run: would %s %s:", verb, count)}, lines...)
	default:
		lines = slices.Concat([]string{fmt.Sprintf("%s %s:", done, count)}, lines, advice)
	}
	if affected.Unread > 0 {
		lines = append(lines, "With unread messages: "+display.Counted(affected.Unread, noun)+".")
	}
	if affected.Locked > 0 {
		passed := display.Counted(affected.Locked, noun)
		lines = append(lines, "Passed over "+passed+" that a transaction held; run it again when that has ended.")
	}
	return lines
}

// showAffected tells what a bulk command did, or would do, to whom. The advice follows a change.
func showAffected(
	g *cli.Globals, affected *messages.Affected, dryRun bool, verb, done, noun string, advice ...string,
) error {
	return cli.Show(g, affected, describeAffected(affected, dryRun, verb, done, noun, advice...)...)
}
