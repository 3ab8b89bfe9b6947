package messaging

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// bookmark is how far an input has been posted. Its digest tells that input from any other.
type bookmark struct {
	Messages int               `json:"messages"`
	Digest   [sha256.Size]byte `json:"digest"`
}

func (b bookmark) next(line []byte) bookmark {
	return bookmark{b.Messages + 1, sha256.Sum256(append(b.Digest[:], line...))}
}

// postRun commits its bookmark, a key of shared state, together with the posts. So however it is
// cut short, the broker knows where to go on.
type postRun struct {
	g        *cli.Globals
	client   *client.Client
	id       string
	remember messages.Duration

	place   bookmark
	version uint64
	// line is the number of the last that is posted.
	line         int
	lastWasArray bool
}

func (r *postRun) keyOp(command messages.Command, place bookmark) messages.Op {
	key := "parley/post/" + r.id
	op := messages.Op{Kind: messages.OpState, StateCommand: messages.StateCommand{Command: command, Key: key}}
	if command.SetsTTL() {
		op.Value, _ = messages.Encode(place) // A number and bytes always encode.
		op.TTL = r.remember
	}
	return op
}

func (r *postRun) commit(ctx context.Context, ops ...messages.Op) (*messages.StateResult, error) {
	reply, err := cli.Within(ctx, r.g, r.client.Conn(), 0, func(ctx context.Context) (messages.Reply, error) {
		return r.client.Commit(ctx, messages.Commit{Ops: ops})
	})
	if err != nil {
		return nil, err
	}
	return reply.Results[len(ops)-1].StateResult, nil
}

// open reads the bookmark. A run that is resumed must have one, or all would be posted again.
func (r *postRun) open(ctx context.Context, resumed bool) error {
	op := r.keyOp(messages.GetOrAdd, bookmark{})
	op.Throw = new(false)
	if resumed {
		op = r.keyOp(messages.TryGetValue, bookmark{})
	}
	found, err := r.commit(ctx, op)
	switch {
	case err != nil:
		return err
	case found.Reason == messages.KeyAbsent:
		const text = "there is no run %s of %s: it has finished or expired, or had another --as"
		return messages.NotFound.Errorf(text, messages.Quote(r.id), messages.Quote(r.client.Name()))
	case !found.Success:
		return messages.StateFailed.Errorf("keep the run's place: %s; change --remember", found.Message)
	}
	r.version = found.Version
	return messages.Decode(found.Value, &r.place)
}

// post commits lines. If one is refused, those before it are posted.
func (r *postRun) post(ctx context.Context, lines []inputLine) error {
	if len(lines) == 0 {
		return nil
	}
	ops := make([]messages.Op, 0, len(lines)+1)
	for i := range lines {
		ops = append(ops, lines[i].post)
	}
	last := &lines[len(lines)-1]
	mark := r.keyOp(messages.AddOrUpdate, last.after)
	mark.IfVersion = &r.version
	result, err := r.commit(ctx, append(ops, mark)...)
	refusal, refused := errors.AsType[*messages.Error](err)
	switch {
	case err == nil:
		r.place = last.after
		r.version = result.Version
		r.line = last.number
		r.lastWasArray = last.post.JSON.Kind() == '['
		return nil
	case !refused || errors.Is(err, client.ErrOutcomeUnknown):
		return fmt.Errorf("from line %d: %w", lines[0].number, err)
	case refusal.Code == messages.Conflict:
		return messages.Conflict.Errorf("another process has moved this run on, or its place has expired")
	case len(lines) == 1:
		refusal.Op = nil
		refusal.Path = "" // The user wrote no list of operations.
		return last.locate(err)
	}
	// Halving finds the first line at fault, also where the refusal names none.
	half := len(lines) / 2
	if err := r.post(ctx, lines[:half]); err != nil {
		return err
	}
	return r.post(ctx, lines[half:])
}

func (r *postRun) forget(ctx context.Context) {
	_, _ = r.commit(ctx, r.keyOp(messages.TryRemove, bookmark{})) // If this fails, the key expires.
}
