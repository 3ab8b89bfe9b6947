// Package cleanup undoes the steps of a start, last first.
package cleanup

import (
	"errors"
	"slices"
)

// Stack holds what undoes each step that has been taken. The zero value is empty.
type Stack []func() error

// Push adds what undoes the latest step.
func (s *Stack) Push(undo func() error) { *s = append(*s, undo) }

// PushFunc is like Push, for what cannot fail.
func (s *Stack) PushFunc(undo func()) {
	s.Push(func() error {
		undo()
		return nil
	})
}

// Run undoes every step, even if some fail, and returns all their errors.
func (s *Stack) Run() (err error) {
	for _, undo := range slices.Backward(*s) {
		err = errors.Join(err, undo())
	}
	return err
}
