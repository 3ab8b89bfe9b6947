package worker

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
)

const (
	// runsInARound are made in a row. Then the group is let go for a while, as the turn in its way may
	// be waiting for it, and another worker may have better luck.
	runsInARound = 9
	// rerunPause doubles with each rerun, and a random part of it is taken.
	rerunPause = 500 * time.Microsecond
	// maxRounds that are all lost count as an attempt.
	maxRounds = 16
	// lockPatience must also have passed if it is a lock that is in the way, since a slow turn may hold it.
	lockPatience = 5 * time.Minute
)

// collisions counts the commits of one round that were refused for a conflict or a locked group.
type collisions struct {
	runs int
	// repeats counts those that failed on the very condition on which the first did.
	repeats int
	first   condition
}

// condition is an if_version that the handler has set by itself.
type condition struct {
	kind    messages.OpKind
	key     keyID
	group   string
	version uint64
}

// collide takes such a refusal, and reports whether to run the turn again. If not, it has rolled back.
func (r *reader) collide(tx *Tx, refusal error, round *collisions) (again bool) {
	pause := rand.N(rerunPause << round.runs)
	round.add(ownCondition(tx, r.buffer, refusal))
	switch {
	case r.stopping.Err() != nil:
		r.release(tx, refusal, pause)
	case round.runs < runsInARound:
		if round.runs > 1 {
			background.Pause(r.stopping, pause)
		}
		return true
	case round.repeats == runsInARound:
		r.countAttempt(tx, fmt.Errorf("%w (the handler asks for that version at each run)", refusal), true)
	case lastsTooLong(tx, refusal):
		r.countAttempt(tx, fmt.Errorf("%w (the turn keeps being refused)", refusal), true)
	default:
		r.release(tx, refusal, pause)
	}
	return false
}

func (c *collisions) add(failed condition) {
	if c.runs == 0 {
		c.first = failed
	}
	c.runs++
	if failed == c.first && failed != (condition{}) {
		c.repeats++
	}
}

// ownCondition returns the one that failed, unless it stands for a read of the turn's, which the next
// run makes afresh.
func ownCondition(tx *Tx, ops []messages.Op, outcome error) condition {
	op := conflictingOp(ops, outcome)
	if op == nil || op.IfVersion == nil || slices.ContainsFunc(tx.reads, func(read Read) bool {
		return read.Key == op.Key && read.Global == op.Global && read.Version == *op.IfVersion
	}) {
		return condition{}
	}
	return condition{op.Kind, keyID{op.Key, op.Global}, op.Group, *op.IfVersion}
}

// conflictingOp returns the operation for whose conflict a commit was refused, if any.
func conflictingOp(ops []messages.Op, outcome error) *messages.Op {
	refusal, ok := errors.AsType[*messages.Error](outcome)
	if !ok || refusal.Code != messages.Conflict || refusal.Op == nil || *refusal.Op >= len(ops) {
		return nil
	}
	return &ops[*refusal.Op]
}

// lastsTooLong counts a round that was lost.
func lastsTooLong(tx *Tx, refusal error) bool {
	if errors.Is(refusal, messages.Conflict) {
		return setbacks.add(tx, conflicted).count >= maxRounds
	}
	lost := setbacks.add(tx, lockedOut)
	return lost.count >= maxRounds && tx.time.Sub(lost.since) >= lockPatience
}
