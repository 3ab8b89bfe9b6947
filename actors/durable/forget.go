package durable

import (
	"context"
	"fmt"
)

type forgettingKey struct{}

// Forgetting returns a context for the worker of a test. Under it a function's memory is thrown away after every
// step and every turn, so each goes over all the records again. If it then asks for other steps than it did before,
// in another order or with another [Input], the run is parked with [ErrNotDeterministic].
//
// A parleytest broker does this after ForgetAfterEveryStep.
func Forgetting(ctx context.Context) context.Context {
	return context.WithValue(ctx, forgettingKey{}, true)
}

func isForgetting(ctx context.Context) bool { return ctx.Value(forgettingKey{}) != nil }

// trail is what one execution of a function has asked for, less the finished rounds of loops. Its methods do
// nothing on nil.
type trail struct {
	asked []request
	// expected is the trail of the execution before.
	expected []request
}

func (t *trail) length() int {
	if t == nil {
		return 0
	}
	return len(t.asked)
}

func (t *trail) add(asked request) error {
	if t == nil {
		return nil
	}
	place := len(t.asked)
	t.asked = append(t.asked, asked)
	if place >= len(t.expected) {
		return nil
	}
	if before := t.expected[place]; before.id != asked.id || before.kind != asked.kind || before.input != asked.input {
		return notDeterministic(before, "asks for "+asked.describe())
	}
	return nil
}

// cut is for the end of a round or of the function, which the execution before had not passed.
func (t *trail) cut(length int) error {
	if t == nil {
		return nil
	}
	if len(t.asked) < len(t.expected) {
		return notDeterministic(t.expected[len(t.asked)], "returns")
	}
	t.asked = t.asked[:length]
	t.expected = nil
	return nil
}

func notDeterministic(before request, instead string) error {
	return fmt.Errorf("%w: where it asked for %s, it now %s", ErrNotDeterministic, before.describe(), instead)
}

func (r request) describe() string {
	return describeName(r.id.name, r.id.occurrence) + ", " + describeStep(r.kind, r.input)
}
