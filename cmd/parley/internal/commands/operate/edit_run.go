package operate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const (
	// editsAtOnce lets edits share the broker's writes to disk.
	editsAtOnce = 64
	// editAttempts bounds how often a state that turns keep changing is read again.
	editAttempts = 10
)

// editRun reads states, and writes each back on the condition that it has not changed since.
type editRun struct {
	*editCommand
	g      *cli.Globals
	change stateChange

	result editResult
	// first is the first change that it made.
	first *groupEdit
}

type editOutcome int

const (
	// notPicked is for a group that has no state, or has ceased to pass the filters.
	notPicked editOutcome = iota
	wasEdited
	wasUnchanged
	wasBusy
	// wasNoObject is for a state that a patch does not apply to.
	wasNoObject
)

// groupEdit is what became of one group.
type groupEdit struct {
	group         string
	outcome       editOutcome
	before, after messages.JSON
	position      uint64
	// keptExpiry is set if the new state has the TTL of the old.
	keptExpiry time.Time
}

// editor has the clients for one page.
type editor struct {
	*editRun
	reader  *client.Reader
	service *client.Client
	admin   *client.Admin
}

func (r *editRun) editPage(ctx context.Context, conn *nats.Conn, page messages.Page) (*messages.Affected, error) {
	name := string(r.Service)
	options := r.g.ClientOptions()
	e := editor{
		editRun: r,
		reader:  client.NewReader(conn, name, options...),
		service: client.New(conn, name, options...),
		admin:   client.NewAdmin(conn, options...),
	}
	defer e.reader.Close()
	defer e.service.Close()
	defer e.admin.Close()

	found, err := e.read(ctx, string(r.Prefix), page)
	if err != nil {
		return nil, err
	}
	edits := make([]groupEdit, len(found.Groups))
	running, failed := errgroup.WithContext(ctx)
	running.SetLimit(editsAtOnce)
	for i, group := range found.Groups {
		// Edits that are under way go on after a failure, so that their outcome is known.
		if failed.Err() != nil {
			break
		}
		running.Go(func() (err error) {
			edits[i], err = e.edit(ctx, group)
			return err
		})
	}
	err = running.Wait()
	affected := r.count(edits)
	affected.Next = found.Next
	return affected, err
}

func (r *editRun) count(edits []groupEdit) *messages.Affected {
	affected := &messages.Affected{}
	for _, edit := range edits {
		switch edit.outcome {
		case wasEdited:
			affected.Count++
			affected.Sample = append(affected.Sample, edit.group)
			affected.Position = max(affected.Position, edit.position)
			r.countExpiry(edit.keptExpiry)
			if r.first == nil {
				r.first = &edit
			}
		case wasUnchanged:
			r.result.Unchanged++
		case wasNoObject:
			r.result.NotObjects++
		case wasBusy:
			affected.Locked++
		case notPicked:
		}
	}
	return affected
}

func (r *editRun) countExpiry(kept time.Time) {
	if kept.IsZero() {
		return
	}
	r.result.KeptTTL++
	if r.result.FirstExpiry.IsZero() || kept.Before(r.result.FirstExpiry) {
		r.result.FirstExpiry = kept
	}
}

// read returns the group that the command names, or else a page of those that pass its filters.
func (e *editor) read(ctx context.Context, prefix string, page messages.Page) (*messages.GroupStates, error) {
	return cli.Within(ctx, e.g, e.service.Conn(), 0, func(ctx context.Context) (*messages.GroupStates, error) {
		if e.Group == "" {
			query := messages.ReadGroups{Prefix: prefix, Status: e.Status.Status, Where: e.Where.Values(), Page: page}
			return e.reader.Groups(ctx, query)
		}
		name := string(e.Group)
		group, err := e.reader.Group(ctx, messages.ReadGroup{Group: name})
		switch {
		case err != nil:
			return nil, err
		case !group.Found:
			return nil, cli.NoSuchGroup(string(e.Service), name)
		case e.IfVersion != nil && *e.IfVersion != group.Version:
			const rule = "the state of group %s is at version %d, not %d; read it again"
			return nil, messages.Conflict.Errorf(rule, messages.Quote(name), group.Version, *e.IfVersion)
		}
		named := messages.NamedGroupState{Group: name, GroupState: group.GroupState}
		return &messages.GroupStates{Groups: []messages.NamedGroupState{named}}, nil
	})
}

func (e *editor) edit(ctx context.Context, group messages.NamedGroupState) (groupEdit, error) {
	name := group.Group
	for range editAttempts {
		edit, err := e.attempt(ctx, &group)
		switch {
		case err == nil:
			return edit, nil
		case errors.Is(err, messages.GroupLocked):
			return groupEdit{outcome: wasBusy}, nil
		case !errors.Is(err, messages.Conflict) && !errors.Is(err, messages.NotFound):
			return groupEdit{}, fmt.Errorf("group %s: %w", messages.Quote(name), err)
		}
		// No name with this prefix comes before the group's own.
		again, err := e.read(ctx, name, messages.Page{Limit: 1})
		if err != nil {
			return groupEdit{}, err
		}
		if len(again.Groups) == 0 || again.Groups[0].Group != name || e.isStateless(&again.Groups[0]) {
			return e.passOver(ctx, name)
		}
		group = again.Groups[0]
	}
	return groupEdit{outcome: wasBusy}, nil
}

// isStateless tells that the filters have listed a group with no state, which only --group edits.
func (e *editor) isStateless(group *messages.NamedGroupState) bool {
	return group.Version == 0 && e.Group == ""
}

// passOver is for a group that is no longer picked. A patch counts it if that is because its state has gone.
func (e *editor) passOver(ctx context.Context, name string) (groupEdit, error) {
	if e.Patch == "" {
		return groupEdit{}, nil
	}
	return cli.Within(ctx, e.g, e.service.Conn(), 0, func(ctx context.Context) (groupEdit, error) {
		group, err := e.reader.Group(ctx, messages.ReadGroup{Group: name})
		if err != nil || group.Version != 0 {
			return groupEdit{}, err
		}
		return groupEdit{outcome: wasNoObject}, nil
	})
}

// changesTTL reports whether --ttl calls for a write even if the state stays as it is.
func (e *editor) changesTTL(group *messages.NamedGroupState) bool {
	return e.TTL != nil && group.Version != 0 && (*e.TTL != messages.Never || !group.ExpiresAt.IsZero())
}

func (e *editor) attempt(ctx context.Context, group *messages.NamedGroupState) (edit groupEdit, err error) {
	switch {
	case e.isStateless(group):
		return edit, nil
	case group.TooLarge && e.Patch != "":
		return edit, cli.StateTooLarge(group.Group)
	case !group.TooLarge:
		edit.before = display.StateOrNull(&group.GroupState)
	}
	if e.Patch != "" && edit.before.Kind() != '{' {
		return groupEdit{outcome: wasNoObject}, nil
	}
	edit.group = group.Group
	edit.after, err = e.change(edit.before)
	if e.TTL == nil && edit.after.Kind() != 'n' {
		edit.keptExpiry = group.ExpiresAt
	}
	switch {
	case err != nil:
	case isSameState(edit.before, edit.after) && !e.changesTTL(group):
		edit.outcome = wasUnchanged
	case !e.DryRun:
		edit.outcome = wasEdited
		edit.position, err = e.write(ctx, group, edit.after)
	case group.Status == messages.GroupStatusLocked:
		edit.outcome = wasBusy
	default:
		edit.outcome = wasEdited
	}
	return edit, err
}

func (e *editor) write(
	ctx context.Context, group *messages.NamedGroupState, state messages.JSON,
) (position uint64, _ error) {
	return cli.Within(ctx, e.g, e.service.Conn(), 0, func(ctx context.Context) (uint64, error) {
		ttl, err := e.newTTL(ctx, group.Group, group.ExpiresAt)
		if err != nil {
			return 0, err
		}
		set := messages.Op{Kind: messages.OpSetState, Group: group.Group}
		set.StateCommand = messages.StateCommand{Value: state, TTL: ttl, IfVersion: &group.Version}
		reply, err := e.service.Commit(ctx, messages.Commit{Ops: []messages.Op{set}})
		return reply.Position, cli.WithoutOp(err)
	})
}

// newTTL is that of --ttl, or else the time that the state has left, or 0 if it has no TTL. It goes by the
// broker's clock, which may not be this host's.
func (e *editor) newTTL(ctx context.Context, group string, expiresAt time.Time) (messages.Duration, error) {
	if e.TTL != nil {
		return *e.TTL, nil
	}
	if expiresAt.IsZero() {
		return 0, nil
	}
	brokers, err := e.admin.Brokers(ctx, string(e.Service), group)
	if err != nil {
		return 0, err
	}
	status, err := e.admin.At(brokers[0]).Status(ctx, messages.StatusQuery{Service: string(e.Service)})
	if err != nil {
		return 0, fmt.Errorf("ask for the broker's time, to keep the state's TTL: %w", err)
	}
	// A state that has just expired fails the write's condition.
	return messages.Duration(max(1, expiresAt.Sub(status.Time))), nil
}
