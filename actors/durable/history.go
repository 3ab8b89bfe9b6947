package durable

import (
	"fmt"
	"slices"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/runs"
)

const (
	// keptFailures is how many of a step's first failures keep their records. Of the later ones only the latest
	// stays, so that a step which is retried for weeks does not grow.
	keptFailures = 10
	// recordOverhead is about what a record takes in memory, beside its value.
	recordOverhead = 300
)

// history is what a run's records say. One apply serves those that are loaded and those that a turn appends.
type history struct {
	// next and sum are as in a delivery.
	next uint64
	sum  uint32
	// size is about the memory that it takes.
	size int

	start *runs.Record
	// cancel and failure are the reasons for which the run is to end, if any.
	cancel, failure *runs.Error

	byID     map[stepID]*step
	byNumber map[uint64]*step
	// signals are those that no receive has taken, by type and oldest first.
	signals map[string][]signal
	// newest is the step that was begun last.
	newest *step
	// undos includes every undo that is pending and has not been asked for. It may hold others too.
	undos []*step
	// garbage are the numbers of records that are no longer needed, and have yet to be dropped.
	garbage []uint64
}

// stepID is what code and records are matched by.
type stepID struct {
	// loop is the number of the loop that it is in, or 0.
	loop uint64
	stepName
	occurrence int
}

type stepName struct {
	family runs.Kind
	name   string
}

// nameOf keeps apart the kinds that go well under one name, such as a step and its undo. The others share
// their names, so that a step which has become a call is not taken for a new one.
func nameOf(kind runs.Kind, name string) stepName {
	if kind == runs.KindUndo || kind == runs.KindReceive || kind == runs.KindRace {
		return stepName{kind, name}
	}
	return stepName{runs.KindStep, name}
}

// step is anything that the function has asked for by name.
type step struct {
	id     stepID
	number uint64
	kind   runs.Kind
	input  string

	status     runs.Status
	attempts   int
	until      time.Time
	round      uint64
	answerType string
	value      messages.JSON
	err        *runs.Error
	// from is the number of a race's winner. For any other step it tells when its outcome came.
	from uint64

	// later are the numbers of its other records, the latest last.
	later []uint64
	size  int
	// inside are the steps of a loop's present round.
	inside []*step
	// asked tells that the code in memory has come to it, and dropped that its round is over.
	asked, dropped bool
}

func (s *step) tag() string { return runs.Tag(s.id.name, s.number) }

func (s *step) hasTimer() bool { return !s.status.Ended() && !s.until.IsZero() }

func (s *step) isOpenCall() bool { return s.kind == runs.KindCall && s.status == runs.Open }

type signal struct {
	number uint64
	value  messages.JSON
	size   int
}

func newHistory() *history {
	return &history{byID: map[stepID]*step{}, byNumber: map[uint64]*step{}}
}

func parseRecord(stored messages.Record) (*runs.Record, error) {
	record, isRuns := runs.ParseRecord(stored.Value)
	if !isRuns {
		return nil, fmt.Errorf("record %d was not written by a durable function", stored.Number)
	}
	return &record, nil
}

// load applies a stored record.
func (h *history) load(stored messages.Record) error {
	record, err := parseRecord(stored)
	if err == nil {
		h.apply(stored.Number, record, stored.Value)
	}
	return err
}

// apply takes in a record, which is given in both forms.
func (h *history) apply(number uint64, record *runs.Record, encoded []byte) {
	h.next = number + 1
	h.sum = messages.RecordSum(encoded)
	size := recordOverhead + len(encoded)
	switch record.Kind {
	case runs.KindStart:
		h.start = new(*record)
		h.size += size
	case runs.KindCancel:
		h.cancel = record.Error
	case runs.KindFail:
		h.failure = record.Error
	case runs.KindSignal:
		if h.signals == nil {
			h.signals = map[string][]signal{}
		}
		h.signals[record.Name] = append(h.signals[record.Name], signal{number, record.Value, size})
		h.size += size
	default:
		h.applyToStep(number, record, size)
	}
}

func (h *history) applyToStep(number uint64, record *runs.Record, size int) {
	s := h.byNumber[record.Of]
	if record.Of == 0 {
		s = h.addStep(number, record)
	}
	taken, tookSignal := h.takeSignal(record)
	if s == nil {
		// Its round is over, and has been dropped in part.
		h.garbage = append(h.garbage, number)
		if tookSignal {
			h.garbage = append(h.garbage, taken.number)
		}
		return
	}
	if record.Of != 0 {
		h.supersede(s, record)
		s.later = append(s.later, number)
	}
	s.status = record.Outcome()
	s.until = record.Until
	s.round = record.Round
	s.answerType = record.Type
	s.value = record.Value
	s.err = record.Error
	s.from = number
	if record.From != nil {
		s.from = *record.From
	}
	if record.IsAttempt() {
		s.attempts = record.Retries + 1
	}
	if tookSignal {
		s.value = taken.value
		s.later = append(s.later, taken.number)
		size += taken.size
	}
	h.size += size - s.size
	s.size = size
}

// addStep returns nil if the step's loop is gone.
func (h *history) addStep(number uint64, record *runs.Record) *step {
	id := stepID{record.In, nameOf(record.Kind, record.Name), record.Occurrence}
	s := &step{id: id, number: number, kind: record.Kind, input: record.Input}
	if record.In != 0 {
		loop := h.byNumber[record.In]
		if loop == nil {
			return nil
		}
		loop.inside = append(loop.inside, s)
	}
	h.byID[id] = s
	h.byNumber[number] = s
	h.newest = s
	if s.kind == runs.KindUndo {
		h.undos = append(h.undos, s)
	}
	return s
}

// takeSignal removes the one that a receive's record names, if any.
func (h *history) takeSignal(record *runs.Record) (taken signal, found bool) {
	if record.Kind != runs.KindReceive || record.From == nil {
		return signal{}, false
	}
	waiting := h.signals[record.Name]
	// Receives take the oldest, so if that is another, this one has been dropped already.
	if len(waiting) == 0 || waiting[0].number != *record.From {
		return signal{}, false
	}
	taken = waiting[0]
	waiting[0] = signal{}
	h.signals[record.Name] = waiting[1:]
	h.size -= taken.size
	return taken, true
}

// supersede gives up what a step's next record makes needless.
func (h *history) supersede(s *step, next *runs.Record) {
	if s.kind == runs.KindLoop {
		h.dropInside(s)
		h.missingUndo()
	}
	isRepeatedFailure := s.status == runs.Retrying && s.attempts > keptFailures && next.Error != nil
	if last := len(s.later) - 1; last >= 0 && (s.kind == runs.KindLoop || isRepeatedFailure) {
		h.garbage = append(h.garbage, s.later[last])
		s.later = s.later[:last]
	}
}

func (h *history) dropInside(loop *step) {
	for _, s := range loop.inside {
		h.dropInside(s)
		s.dropped = true
		h.size -= s.size
		h.garbage = append(h.garbage, s.number)
		h.garbage = append(h.garbage, s.later...)
		delete(h.byID, s.id)
		delete(h.byNumber, s.number)
	}
	loop.inside = nil
}

// isEnding reports whether the run is to begin nothing new.
func (h *history) isEnding() bool { return h.cancel != nil || h.failure != nil }

// missingUndo returns the latest undo that is pending and that the code has not asked for, or nil.
func (h *history) missingUndo() *step {
	for ; len(h.undos) > 0; h.undos = h.undos[:len(h.undos)-1] {
		if s := h.undos[len(h.undos)-1]; !s.asked && !s.dropped && !s.status.Ended() {
			return s
		}
	}
	return nil
}

// steps returns those that match, oldest first.
func (h *history) steps(matches func(*step) bool) []*step {
	var numbers []uint64
	for number, s := range h.byNumber {
		if matches(s) {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	found := make([]*step, len(numbers))
	for i, number := range numbers {
		found[i] = h.byNumber[number]
	}
	return found
}

// takeGarbage calls drop for up to so many spans of needless records. It goes from the oldest on, so that
// what it leaves for later cannot be mistaken for the present round's.
func (h *history) takeGarbage(spans int, drop func(from, before uint64)) {
	slices.Sort(h.garbage)
	for ; spans > 0 && len(h.garbage) > 0; spans-- {
		count := 1
		for count < len(h.garbage) && h.garbage[count] == h.garbage[count-1]+1 {
			count++
		}
		drop(h.garbage[0], h.garbage[count-1]+1)
		h.garbage = h.garbage[count:]
	}
}
