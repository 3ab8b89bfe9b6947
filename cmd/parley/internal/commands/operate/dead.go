package operate

import (
	"context"
	"errors"
	"strconv"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type deadCommand struct {
	List    deadListCommand    `cmd:"" help:"List dead letters, without their bodies."`
	Show    deadShowCommand    `cmd:"" help:"Print one dead letter, with its body."`
	Redrive deadRedriveCommand `cmd:"" help:"Post dead letters into their groups again."`
	Delete  deadDeleteCommand  `cmd:"" help:"Remove dead letters for good."`
}

func (*deadCommand) Help() string {
	return `A dead letter is a message that was accepted and will never be consumed.

Example:

  parley dead list --service orders
  parley dead show 17
  parley dead redrive 17`
}

// deadFlags pick the dead letters that pass all of them.
type deadFlags struct {
	Service   input.NonEmpty     `placeholder:"SERVICE" predictor:"service" help:"Those for this service."`
	Group     input.NonEmpty     `placeholder:"GROUP" predictor:"group" help:"Those for this group."`
	Type      input.NonEmpty     `placeholder:"TYPE" predictor:"type" help:"Those of this message type."`
	Cause     input.NonEmpty     `placeholder:"CAUSE" predictor:"cause" help:"unread, undelivered, skipped, failed, dropped, rejected, invalid or missed."`
	Reason    input.NonEmpty     `placeholder:"TEXT" help:"Those whose reason contains this."`
	OlderThan *messages.Duration `placeholder:"DURATION" help:"Those that have been dead for this long."`
}

func (f *deadFlags) filter(ids []uint64) messages.DeadFilter {
	filter := messages.DeadFilter{
		IDs: ids, Service: string(f.Service), Group: string(f.Group), Type: string(f.Type),
		Cause: messages.DeadCause(f.Cause), Reason: string(f.Reason),
	}
	if f.OlderThan != nil {
		filter.OlderThan = *f.OlderThan
	}
	return filter
}

func (f *deadFlags) noteOtherBrokers(ctx context.Context, g *cli.Globals) error {
	if f.Service != "" {
		return nil
	}
	return cli.NoteOtherBrokers(ctx, g, cli.ServiceAdvice)
}

type deadListCommand struct {
	Filter deadFlags     `embed:""`
	Paging cli.PageFlags `embed:""`
}

func (*deadListCommand) Help() string {
	return `Example:

  parley dead list --service orders --cause failed`
}

func (c *deadListCommand) Run(ctx context.Context, g *cli.Globals) error {
	if err := c.Filter.noteOtherBrokers(ctx, g); err != nil {
		return err
	}
	fetch := func(admin *client.Admin, ctx context.Context, page messages.Page) (*messages.DeadLetters, error) {
		return admin.DeadLetters(ctx, messages.DeadQuery{DeadFilter: c.Filter.filter(nil), Page: page})
	}
	return cli.ShowPages(ctx, g, c.Paging, "No dead letters.", fetch, func(page *messages.DeadLetters) []string {
		if len(page.DeadLetters) == 0 {
			return nil
		}
		header := []string{"ID", "SERVICE", "GROUP", "TYPE", "FROM", "DIED", "CAUSE", "REASON"}
		lines := display.TableOf(page.DeadLetters, header, func(letter *messages.DeadLetter) []string {
			return []string{
				idOf(letter).String(), letter.Service, letter.Group, letter.Type, letter.From,
				display.Moment(letter.DiedAt), string(letter.Cause), display.Headline(letter.Reason),
			}
		})
		first := idOf(&page.DeadLetters[0]).String()
		return append(lines, "", display.Step("See the first", g.Suggest("dead show", first)))
	})
}

type deadShowCommand struct {
	ID letterID `arg:"" help:"As in the list."`
}

func (*deadShowCommand) Help() string {
	return `Example:

  parley dead show 17 --json`
}

func (c *deadShowCommand) Run(ctx context.Context, g *cli.Globals) error {
	g = g.At(c.ID.broker)
	letter, err := cli.AskAdmin(ctx, g, (*client.Admin).DeadLetter, c.ID.number)
	if err != nil {
		return err
	}
	id := strconv.FormatUint(letter.ID, 10)
	var lines display.Record
	lines.Add("id", id)
	lines.Add("cause", string(letter.Cause))
	lines.AddReason("reason", "", letter.Reason)
	lines.Add("died", display.Moment(letter.DiedAt))
	lines.Add("attempts", strconv.Itoa(letter.Attempts))
	lines.Add("service", letter.Service)
	lines.Add("group", letter.Group)
	lines.Add("subject", letter.Subject)
	lines.Add("dialog", letter.Dialog)
	lines.Add("message", letter.Message)
	lines.Add("from", letter.From)
	lines.Add("contract", letter.Contract)
	lines.Add("type", letter.Type)
	lines.Add("sent", display.Moment(letter.SentAt))
	lines.AddContent(letter.Headers, letter.Body)
	lines = append(lines, "")
	if letter.Cause != messages.DeadMissed {
		lines = append(lines, display.Step("Send it again", g.Suggest("dead redrive", id)))
	}
	return cli.Show(g, letter, append(lines, display.Step("Remove it", g.Suggest("dead delete", id)))...)
}

// deadSelection picks the dead letters that a command changes.
type deadSelection struct {
	IDs    letterIDs `arg:"" optional:"" name:"id" help:"As in the list."`
	Filter deadFlags `embed:""`
	All    bool      `help:"All dead letters."`
	DryRun bool      `help:"Only show what would be affected."`
}

func (s *deadSelection) check() error {
	if !s.All && len(s.IDs) == 0 && s.Filter == (deadFlags{}) {
		return errors.New("say which dead letters: give ids, a filter such as --service, or --all")
	}
	return s.IDs.check()
}

func (s *deadSelection) noteOtherBrokers(ctx context.Context, g *cli.Globals) error {
	if len(s.IDs) > 0 {
		return nil
	}
	return s.Filter.noteOtherBrokers(ctx, g)
}

func (s *deadSelection) selection() messages.DeadSelection {
	return messages.DeadSelection{DeadFilter: s.Filter.filter(s.IDs.numbers()), All: s.All, DryRun: s.DryRun}
}

type deadRedriveCommand struct {
	Letters deadSelection   `embed:""`
	To      input.NonEmpty  `placeholder:"SERVICE" predictor:"receiver" help:"Send them to this service or topic instead, as new messages."`
	Body    input.NonEmpty  `placeholder:"BODY" help:"With one id: send this in place of its body, as a new message; - reads standard input."`
	Form    input.FormFlags `embed:""`
}

func (*deadRedriveCommand) Help() string {
	return `They keep their ids and their order. Each goes on its dialog while that is open, and else as a post. If
the service of any is missing, or its body is not valid, none goes.

Example:

  parley dead redrive 17 18
  parley dead redrive 17 --body '{"amount":"9.50"}'
  parley dead redrive --service ordres --to orders --dry-run`
}

func (c *deadRedriveCommand) Validate() error {
	switch {
	case c.Body != "" && len(c.Letters.IDs) != 1:
		return errors.New("--body goes with the id of one dead letter")
	case c.Body == "" && c.Form != input.FormFlags{}:
		return errors.New("--text and --binary go only with --body")
	}
	return c.Letters.check()
}

// mendedBody refuses an empty one unless its form is given: a command before it in a pipe has likely failed.
func (c *deadRedriveCommand) mendedBody(ctx context.Context) (messages.Body, error) {
	if c.Body == "" {
		return messages.Body{}, nil
	}
	body, err := c.Form.Read(ctx, string(c.Body))
	if err == nil && len(body.Bytes()) == 0 && c.Form == (input.FormFlags{}) {
		return body, errors.New("standard input is empty; pass --text if the body is to be")
	}
	return body, err
}

func (c *deadRedriveCommand) Run(ctx context.Context, g *cli.Globals) error {
	body, err := c.mendedBody(ctx)
	if err != nil {
		return err
	}
	if err := c.Letters.noteOtherBrokers(ctx, g); err != nil {
		return err
	}
	request := messages.DeadRedrive{DeadSelection: c.Letters.selection(), To: string(c.To), Body: body}
	affected, err := cli.AskAdmin(ctx, g.At(c.Letters.IDs.broker()), (*client.Admin).Redrive, request)
	if err != nil {
		return err
	}
	return showAffected(g, affected, c.Letters.DryRun, "redrive", "Redrove", "dead letter")
}

type deadDeleteCommand struct {
	Letters deadSelection `embed:""`
}

func (*deadDeleteCommand) Help() string {
	return `Example:

  parley dead delete --service orders --older-than 30d --dry-run`
}

func (c *deadDeleteCommand) Validate() error { return c.Letters.check() }

func (c *deadDeleteCommand) Run(ctx context.Context, g *cli.Globals) error {
	if err := c.Letters.noteOtherBrokers(ctx, g); err != nil {
		return err
	}
	request := messages.DeadDelete{DeadSelection: c.Letters.selection()}
	affected, err := cli.AskAdmin(ctx, g.At(c.Letters.IDs.broker()), (*client.Admin).DeleteDead, request)
	if err != nil {
		return err
	}
	return showAffected(g, affected, c.Letters.DryRun, "delete", "Deleted", "dead letter")
}
