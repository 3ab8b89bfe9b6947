package messaging

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/interrupt"
	"github.com/parley/parley/cmd/parley/internal/jsonlines"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const linesPerCommit = 1000

// lineFlags make post send each line of standard input.
type lineFlags struct {
	Lines        bool              `xor:"form" help:"Post each line of standard input, a JSON value, as a message."`
	GroupPointer input.NonEmpty    `placeholder:"POINTER" help:"With --lines: where each line names its group, such as /customer/id."`
	Resume       input.NonEmpty    `placeholder:"ID" help:"With --lines: go on where this run stopped. Give it the same input, from the start."`
	Remember     messages.Duration `default:"7d" help:"With --lines: how long the broker keeps the run's place."`
}

// inputLine is a post with the place that follows it, or the reason that there are no more.
type inputLine struct {
	number int
	post   messages.Op
	after  bookmark
	err    error
}

const splitArray = "--lines takes one JSON value on each line, as jq -c '.[]' writes an array's items"

// locate puts the line's number in front of its fault. It also names the cause where the input seems
// to be one JSON document, and not JSON Lines.
func (l *inputLine) locate(err error) error {
	text := l.post.JSON
	switch first := l.after.Messages <= 1; {
	case first && text.Kind() == '[':
		err = fmt.Errorf("%w; the input starts a JSON array, and %s", err, splitArray)
	case errors.Is(err, jsonlines.ErrTooLong) && l.number == 1:
		err = fmt.Errorf("%w; %s", err, splitArray)
	case bytes.HasSuffix(text, []byte("{")), bytes.HasSuffix(text, []byte("[")), bytes.HasSuffix(text, []byte(",")):
		err = fmt.Errorf("%w; --lines takes one whole JSON value on each line, as jq -c . writes them", err)
	}
	return fmt.Errorf("line %d: %w", l.number, err)
}

// read sends the lines of standard input, until the first that is wrong.
func (f *lineFlags) read(ctx context.Context, post messages.Op, lines chan<- inputLine) {
	defer close(lines)
	input := jsonlines.NewReader(os.Stdin)
	place := bookmark{Digest: sha256.Sum256([]byte(post.To))}
	for {
		text, err := input.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		line := inputLine{number: input.Number(), post: post, err: err}
		if err == nil {
			line.post.JSON = slices.Clone(text)
			place = place.next(text)
			line.after = place
			line.err = f.address(&line.post)
		}
		select {
		case lines <- line:
		case <-ctx.Done():
		}
		if line.err != nil || ctx.Err() != nil {
			return
		}
	}
}

// address checks a line, and gives it its group.
func (f *lineFlags) address(post *messages.Op) error {
	if refusal := messages.CheckJSON(post.JSON); refusal != nil {
		return refusal
	}
	if f.GroupPointer != "" {
		post.ToGroup, _ = messages.Lookup(post.JSON, string(f.GroupPointer))
		if post.ToGroup == "" {
			pointer := messages.Quote(string(f.GroupPointer))
			return messages.BadRequest.Errorf("it has no text or number at %s to name its group", pointer)
		}
	}
	return nil
}

// postedLines is what post --lines prints.
type postedLines struct {
	// Posted counts the messages of this run, and Skipped those of the runs that it resumed.
	Posted  int `json:"posted"`
	Skipped int `json:"skipped"`
}

func (c *postCommand) postLines(ctx context.Context, g *cli.Globals, post messages.Op) error {
	conn, err := g.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	id := cmp.Or(string(c.Bulk.Resume), string(c.Request.ID), rand.Text())
	sender := client.New(conn, string(c.As), g.ClientOptions()...)
	run := &postRun{g: g, client: sender, id: id, remember: c.Bulk.Remember}
	if err := run.open(ctx, c.Bulk.Resume != ""); err != nil {
		return err
	}
	resume := shell.Flag("--resume", id)
	skipped := run.place.Messages
	g.Note("Posting to %s. If this is cut short, run it again on the same input with %s", c.Service, resume)

	reading, stop := context.WithCancel(ctx)
	defer stop()
	// Each line that waits may be large, so few do.
	lines := make(chan inputLine, 16)
	go c.Bulk.read(reading, post, lines)
	if err := run.skip(ctx, lines); err != nil {
		return err
	}
	if err := run.postAll(ctx, lines); err != nil {
		return fmt.Errorf("%w; %s; to go on, run this again on the whole input with %s", err, run.progress(), resume)
	}
	if c.Bulk.Resume == "" && c.Request.ID == "" {
		run.forget(ctx)
	}
	if run.place.Messages == 1 && run.lastWasArray {
		g.Note("The input is one JSON array, which went as one message; %s.", splitArray)
	}
	result := postedLines{Posted: run.place.Messages - skipped, Skipped: skipped}
	text := fmt.Sprintf("Posted %s to %s.", display.Counted(result.Posted, "message"), c.Service)
	if skipped > 0 {
		text += fmt.Sprintf(" Skipped %d that had been posted before.", skipped)
	}
	return cli.Show(g, result, text)
}

func (r *postRun) progress() string {
	if r.line == 0 {
		return "no line is known to be posted"
	}
	return fmt.Sprintf("%s posted, up to line %d", display.Counted(r.place.Messages, "message"), r.line)
}

// skip passes over what has been posted, and makes sure that it is the same.
func (r *postRun) skip(ctx context.Context, lines <-chan inputLine) error {
	for r.place.Messages > 0 {
		select {
		case <-ctx.Done():
			return interrupt.Err
		case line, more := <-lines:
			if line.err != nil {
				return line.locate(line.err)
			}
			if line.after == r.place {
				r.line = line.number
				return nil
			}
			if !more || line.after.Messages >= r.place.Messages {
				const text = "run %s has posted %s, and this input does not start with the same, " +
					"or is for another service; nothing more was posted"
				return fmt.Errorf(text, messages.Quote(r.id), display.Counted(r.place.Messages, "message"))
			}
		}
	}
	return nil
}

// postAll commits when a batch is full, or soon after its first line, so slow input is not held back.
func (r *postRun) postAll(ctx context.Context, lines <-chan inputLine) error {
	const linger = 20 * time.Millisecond
	maxBytes := messages.Limits{PayloadBytes: int(r.client.Conn().MaxPayload())}.BodyBytes()
	var batch []inputLine
	var due <-chan time.Time
	size := 0
	reportedAt := time.Now()
	for {
		select {
		case <-ctx.Done():
			return interrupt.Err
		case <-due:
		case line, more := <-lines:
			if !more || line.err != nil {
				if err := r.post(ctx, batch); err != nil || !more {
					return cmp.Or(err, interrupt.Check(ctx))
				}
				return line.locate(line.err)
			}
			batch = append(batch, line)
			size += len(line.post.JSON) + line.post.Headers.Size()
			if len(batch) == 1 {
				due = time.After(linger)
			}
			if len(batch) < linesPerCommit && size < maxBytes {
				continue
			}
		}
		if err := r.post(ctx, batch); err != nil {
			return err
		}
		batch = batch[:0]
		size = 0
		due = nil
		if time.Since(reportedAt) >= cli.ProgressInterval {
			reportedAt = time.Now()
			r.g.Note("%s", r.progress())
		}
	}
}
