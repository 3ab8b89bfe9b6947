package backup

import (
	"context"
	"fmt"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/stored"
)

type verifyCommand struct {
	From stored.Flag `embed:""`
}

func (*verifyCommand) Help() string {
	return `It reads all the history that is kept, checks its chain, and compares each snapshot with the state that
the journal gives. The exit status is 1 if it finds a problem.

Example:

  parley verify
  parley verify --data monday.parley`
}

func (c *verifyCommand) Run(ctx context.Context, g *cli.Globals) error {
	return c.From.WithStore(ctx, g, func(s *store.Store) error {
		progress, erase := g.ShowProgress("Checking")
		s.Progress = progress
		findings, err := s.Verify(ctx)
		erase()
		if err != nil {
			return err
		}
		if err := cli.Show(g, findings, describeFindings(findings)...); err != nil || len(findings.Problems) == 0 {
			return err
		}
		problems := display.Counted(len(findings.Problems), "problem")
		return fmt.Errorf("found %s. %s", problems, stored.WayOutOfDamage(string(c.From.Data)))
	})
}

func describeFindings(findings store.Findings) (lines []string) {
	for _, problem := range findings.Problems {
		lines = append(lines, "Problem: "+problem+".")
	}
	if findings.Unfinished > 0 {
		unfinished := display.Counted(findings.Unfinished, "unfinished snapshot")
		lines = append(lines, fmt.Sprintf("Passed over %s, which the broker does not need.", unfinished))
	}
	snapshots := display.Counted(findings.Snapshots, "snapshot")
	whole := fmt.Sprintf("%s and %s.", stored.DescribeExtent(findings.Extent), snapshots)
	switch {
	case len(findings.Problems) == 0:
		return append(lines, "All is well: "+whole)
	case !findings.Recoverable:
		return append(lines, "Nothing is whole: no good snapshot is left to start from.")
	case findings.Reached == findings.Position:
		return append(lines, "Whole: "+whole,
			"Lost: no commit that is known of. Any history before that stretch cannot be replayed.")
	}
	lost := fmt.Sprintf("Lost: positions %d to %d", findings.Position+1, findings.Reached)
	if !findings.Time.IsZero() {
		lost += ", which is all that was committed after " + display.Instant(findings.Time)
	}
	return append(lines, "Whole: "+whole, lost+".")
}
