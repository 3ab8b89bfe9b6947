package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages"
)

type editCommand struct {
	Service   cli.CallerName     `arg:"" predictor:"service" help:"The service whose groups to edit."`
	Value     input.NonEmpty     `xor:"change" placeholder:"JSON" help:"The whole new state; null clears it, and - reads standard input."`
	Patch     input.NonEmpty     `xor:"change" placeholder:"JSON" help:"A JSON merge patch: its members replace the state's, and null removes one; - reads standard input."`
	TTL       *messages.Duration `placeholder:"DURATION" help:"A new TTL, or never; by default each state keeps its own."`
	Group     input.NonEmpty     `placeholder:"GROUP" predictor:"group" help:"This group."`
	IfVersion *uint64            `placeholder:"N" help:"With --group: refuse unless the state has this version; 0 means none."`
	Prefix    input.NonEmpty     `placeholder:"TEXT" help:"Groups whose name starts with this."`
	Where     input.WhereFlag    `embed:""`
	Status    input.StatusFlag   `embed:""`
	All       bool               `help:"All groups that have state."`
	DryRun    bool               `help:"Only show what would be affected."`
}

func (*editCommand) Help() string {
	return `Changes the state of one group, or of each that has state and passes the filters. Without --ttl a state
keeps its TTL, and one that a turn changes meanwhile is read again. It passes over groups that a transaction holds
and, with --patch, those whose state is not an object, and tells how many.

Example:

  parley edit subs --group customer-7 --patch '{"plan":{"name":"gold"}}'
  parley edit subs --where plan=legacy --patch '{"plan":{"name":"basic"},"coupon":null}' --dry-run
  parley edit subs --group customer-7 --value - --if-version 1042 < state.json`
}

func (c *editCommand) Validate() error {
	picksMany := c.All || c.Prefix != "" || c.Status.Status != "" || len(c.Where.Where) > 0
	switch {
	case c.Value+c.Patch == "":
		return errors.New("give either --value or --patch")
	case c.TTL != nil && *c.TTL <= 0:
		return errors.New("--ttl must be above 0s, or never")
	case picksMany == (c.Group != ""):
		return errors.New("say which groups: give either --group, or --prefix, --where, --status or --all")
	case c.IfVersion != nil && picksMany:
		return errors.New("--if-version goes only with --group")
	}
	return c.Where.Check()
}

// editResult is what edit prints with --json.
type editResult struct {
	messages.Affected
	// Unchanged counts the groups that had that state already.
	Unchanged int `json:"unchanged,omitzero"`
	// NotObjects counts those that a patch passed over, as their state was absent or not an object.
	NotObjects int `json:"not_objects,omitzero"`
	// KeptTTL counts the edited states that keep a TTL, and FirstExpiry is when the first of them goes.
	KeptTTL     int       `json:"kept_ttl,omitzero"`
	FirstExpiry time.Time `json:"first_expiry,omitzero"`
}

// lines tell what [messages.Affected] does not.
func (r *editResult) lines() (lines []string) {
	if r.Unchanged > 0 {
		lines = append(lines, display.Counted(r.Unchanged, "group")+" had that state already.")
	}
	if r.NotObjects > 0 {
		groups := display.Counted(r.NotObjects, "group")
		lines = append(lines, "Passed over "+groups+" whose state is absent or not an object.")
	}
	if r.KeptTTL > 0 {
		const kept = "The TTL stays on %s, and the first expires at %s; --ttl changes that."
		lines = append(lines, fmt.Sprintf(kept, display.Counted(r.KeptTTL, "state"), display.Moment(r.FirstExpiry)))
	}
	return lines
}

func (c *editCommand) Run(ctx context.Context, g *cli.Globals) error {
	change, err := c.readChange(ctx)
	if err != nil {
		return err
	}
	run := &editRun{editCommand: c, g: g, change: change}
	job := bulkJob{verb: "edit", done: "Edited", noun: "group", dryRun: c.DryRun, isNamed: c.Group != ""}
	if err := job.run(ctx, g, run.editPage); err != nil {
		return err
	}
	result := run.result
	result.Affected = job.total
	lines := append(job.lines(), result.lines()...)
	if first := run.first; first != nil && !isSameState(first.before, first.after) {
		diff, err := display.Diff(first.before, first.after)
		if err != nil {
			return fmt.Errorf("compare the states of group %s: %w", messages.Quote(first.group), err)
		}
		lines = slices.Concat(lines, []string{"", "The change in " + messages.Quote(first.group) + ":"}, diff)
	}
	if hint := c.Where.Hint(); hint != "" && result.Count+result.Locked+result.Unchanged+result.NotObjects == 0 {
		lines[0] += hint
	}
	failure := job.failure()
	if job.isNamed && result.NotObjects > 0 {
		const text = "the group's state is absent or not an object; to replace it, give --value"
		failure = messages.BadRequest.Errorf(text)
	}
	return errors.Join(cli.Show(g, result, lines...), failure)
}

func (c *editCommand) readChange(ctx context.Context) (stateChange, error) {
	content, err := input.ReadArgument(ctx, string(c.Value+c.Patch))
	if err != nil {
		return nil, err
	}
	given, err := input.ToJSON(content)
	switch {
	case err != nil:
		return nil, err
	case c.Patch != "":
		return patchWith(given)
	default:
		return replaceWith(given), nil
	}
}
