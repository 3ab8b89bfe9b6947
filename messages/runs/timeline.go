package runs

import (
	"cmp"
	"time"

	"github.com/parley/parley/messages"
)

// Step is all that a run's records tell of one step, or of its start, a signal, a cancel or its failure.
type Step struct {
	// Number is that of its first record.
	Number     uint64 `json:"number"`
	Kind       Kind   `json:"kind"`
	Name       string `json:"name,omitzero"`
	Occurrence int    `json:"occurrence,omitzero"`
	// In is the Number of the loop that it is in, or 0.
	In     uint64 `json:"in,omitzero"`
	Status Status `json:"status"`
	// BeganAt is, for an undo that has run, when its first attempt began. EndedAt is zero until it has ended.
	BeganAt time.Time `json:"began_at"`
	EndedAt time.Time `json:"ended_at,omitzero"`
	// Until is when a sleep ends, a call times out, or the next attempt is due.
	Until time.Time `json:"until,omitzero"`
	// To is the service that a call has gone to.
	To string `json:"to,omitzero"`
	// Round counts a loop's finished rounds.
	Round uint64 `json:"round,omitzero"`
	// Attempts counts the executions of a step or an undo, and Failures has those that failed: the
	// first ten and the latest.
	Attempts int       `json:"attempts,omitzero"`
	Failures []Failure `json:"failures,omitempty"`
	// Value is as in a [Record]. That of a receive is the body of its signal.
	Value messages.JSON `json:"value,omitzero"`
	Error *Error        `json:"error,omitzero"`
}

// Failure is an attempt that has failed.
type Failure struct {
	// Attempt counts from 1.
	Attempt int       `json:"attempt"`
	At      time.Time `json:"at"`
	Error   *Error    `json:"error"`
}

// Timeline puts a run's records together by step, in the order in which those began. Status is the run's.
// It passes over records that are not a run's. A step whose first record is not given begins at the first that is.
func Timeline(status Status, records []messages.Record) []Step {
	var steps []Step
	places := map[uint64]int{}
	for _, stored := range records {
		record, isRuns := ParseRecord(stored.Value)
		if !isRuns {
			continue
		}
		number := cmp.Or(record.Of, stored.Number)
		if _, found := places[number]; !found {
			places[number] = len(steps)
			steps = append(steps, Step{
				Number: number, Kind: record.Kind, Name: record.Name, Occurrence: record.Occurrence, In: record.In,
				To: record.To, BeganAt: stored.At,
			})
		}
		step := &steps[places[number]]
		step.add(&record, stored.At)
		if record.Kind == KindReceive && record.From != nil {
			if signal, found := places[*record.From]; found {
				step.Value = steps[signal].Value
			}
		}
	}
	for i := range steps {
		if status.Ended() && !steps[i].Status.Ended() {
			steps[i].Status = Left
		}
	}
	return steps
}

func (s *Step) add(record *Record, at time.Time) {
	s.Status = record.Outcome()
	s.Round = record.Round
	s.Value = record.Value
	s.Error = record.Error
	if s.Kind != KindSleep || record.Of == 0 {
		s.Until = record.Until
	}
	if s.Status.Ended() {
		s.EndedAt = at
	}
	if !record.IsAttempt() {
		return
	}
	s.Attempts = record.Retries + 1
	if record.Retries == 0 {
		s.BeganAt = at.Add(-time.Duration(record.Took))
	}
	if record.Error != nil {
		s.Failures = append(s.Failures, Failure{Attempt: s.Attempts, At: at, Error: record.Error})
	}
}
