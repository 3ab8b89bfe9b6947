package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// IDFlag makes a command that changes something safe to run again.
type IDFlag struct {
	ID input.NonEmpty `placeholder:"ID" help:"Run again with this id within 10 minutes, the command has no further effect."`
}

// Commit runs a command's operations as one commit.
func (f IDFlag) Commit(ctx context.Context, g *Globals, as CallerName, ops ...messages.Op) (messages.Reply, error) {
	reply, err := f.Send(ctx, g, as, messages.Commit{Ops: ops})
	return reply, WithoutOp(err)
}

// WithoutOp is for the refusal of a commit whose list of operations the user did not write.
func WithoutOp(err error) error {
	if refusal, ok := errors.AsType[*messages.Error](err); ok {
		refusal.Op = nil
	}
	return err
}

// Send runs a commit. If its outcome is unknown, the error tells how to repeat it.
func (f IDFlag) Send(ctx context.Context, g *Globals, as CallerName, commit messages.Commit) (messages.Reply, error) {
	commit.ID = cmp.Or(string(f.ID), commit.ID, rand.Text())
	reply, err := Ask(ctx, g, func(ctx context.Context, conn *nats.Conn) (messages.Reply, error) {
		caller := client.New(conn, string(as), g.ClientOptions()...)
		if commit.Next != nil {
			defer caller.Close() // It releases a group that comes after a signal or the timeout.
		}
		return caller.Commit(ctx, commit)
	})
	return reply, AdviseID(err, commit.ID)
}

// AdviseID tells how to repeat a request safely, if its outcome is unknown.
func AdviseID(err error, id string) error {
	if errors.Is(err, client.ErrOutcomeUnknown) {
		return fmt.Errorf("%w, so repeat it only with %s, within 10 minutes", err, shell.Flag("--id", id))
	}
	return err
}
