package durable

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
)

// awaitSpan is how long one call waits for a result. Then it is made again, so a caller that has died is forgotten.
const awaitSpan = time.Minute

// Service names the service of a function that takes an In and returns an Out, for those who use it.
//
//	const Orders = durable.Service[Order, Receipt]("orders")
//
// Its methods take a client under any name.
type Service[In, Out any] string

// Start starts a run unless there is one of that name. It returns once the start is on disk.
func (s Service[In, Out]) Start(ctx context.Context, c *client.Client, run string, input In) error {
	return s.Signal(ctx, c, run, s.StartMessage(input))
}

// StartMessage returns the message that starts a run, to be posted to its group in a commit of the caller's.
func (Service[In, Out]) StartMessage(input In) client.Content {
	return client.Type[In](runs.TypeStart).New(input)
}

// Signal posts a message to a run, for its [Receive]. One that comes after the run's end is dropped.
func (s Service[In, Out]) Signal(ctx context.Context, c *client.Client, run string, signal client.Content) error {
	if run == "" {
		return errNoName
	}
	_, err := c.Do(ctx, func(ops *client.Ops) { ops.Post(string(s), signal, client.ToGroup(run)) })
	return err
}

var errNoName = messages.BadRequest.Errorf("the run's name is missing")

// Cancel asks a run to stop and to run its compensations. An attempt that is under way is finished first. It
// returns once the request is on disk; [Service.Await] tells how the run has ended.
func (s Service[In, Out]) Cancel(ctx context.Context, c *client.Client, run, reason string) error {
	return s.Signal(ctx, c, run, client.Type[string](runs.TypeCancel).New(reason))
}

// Run is [Service.Start] and [Service.Await] in one request.
func (s Service[In, Out]) Run(ctx context.Context, c *client.Client, run string, input In) (Out, error) {
	return s.await(ctx, c, run, s.StartMessage(input))
}

// Await waits for a run's result until the context ends. If the run has failed or was cancelled, or if there is
// none, the error is an [Error].
func (s Service[In, Out]) Await(ctx context.Context, c *client.Client, run string) (Out, error) {
	return s.await(ctx, c, run, client.Content{Type: runs.TypeAwait})
}

func (s Service[In, Out]) await(
	ctx context.Context, c *client.Client, run string, request client.Content,
) (result Out, err error) {
	if run == "" {
		return result, errNoName
	}
	call := client.Call{To: string(s), ToGroup: run, Content: request, Timeout: awaitSpan}
	answer, err := c.Call(ctx, call)
	for errors.Is(err, messages.Timeout) && ctx.Err() == nil {
		answer, err = c.Call(ctx, call)
	}
	if refusal, is := errors.AsType[*messages.Error](err); is && refusal.DialogError != nil {
		return result, &Error{Code: refusal.DialogError.Code, Text: refusal.DialogError.Description}
	}
	if err != nil {
		return result, err
	}
	result, err = decode[Out](answer.Bytes())
	if err != nil {
		return result, fmt.Errorf("decode the result of run %s: %w", messages.Quote(run), messages.Private(err))
	}
	return result, nil
}

// Call is [Call] for a run of this function, from a run of any. A cancel of the caller cancels it.
//
// It has a generated name, and is not kept after its end, unless [Dialog] gives it one with [client.ToGroup].
func (s Service[In, Out]) Call(r *Run, name string, input In, options ...Option) *Future[Out] {
	return Call(r, name, string(s), s.StartMessage(input), client.Type[Out](runs.TypeResult), options...)
}

// Inspect returns a run's state and its steps as of its last commit, from a reader of its service. It reports
// false if there is no such run. [client.StatesOf] with [runs.State] reads and lists states alone.
func Inspect(ctx context.Context, reader *client.Reader, run string) (runs.State, []runs.Step, bool, error) {
	group, err := reader.Group(ctx, messages.ReadGroup{Group: run})
	if err != nil {
		return runs.State{}, nil, false, err
	}
	state, isRun := runs.ParseState(group.State)
	if !isRun {
		return state, nil, false, nil
	}
	records, err := readRecords(ctx, reader, run)
	return state, runs.Timeline(state.Status, records), err == nil, err
}
