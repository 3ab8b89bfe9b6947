package rebuild

import "time"

const (
	// paceFrom is the backlog from which the driver is slowed. See [table.Set.Backlog].
	paceFrom = 0.4
	// slowestPace is how long a whole backlog would take to build up at the pace that is kept at its end.
	slowestPace = 4 * time.Second
	// A pause is worth its timer, and short enough for the requests that wait behind a few.
	shortestPause, longestPause = time.Millisecond, 8 * time.Millisecond
)

// pacer slows a driver that changes rows faster than the store takes them. Many short pauses, each after the step
// that caused it, take the place of one long wait when the backlog is full.
type pacer struct {
	backlog float64
	owed    time.Duration
}

// pauseAt returns how long to pause after a step that has left a backlog.
func (p *pacer) pauseAt(backlog float64) time.Duration {
	added := max(0, backlog-p.backlog)
	p.backlog = backlog
	if backlog <= paceFrom {
		p.owed = 0
		return 0
	}
	urgency := (backlog - paceFrom) / (1 - paceFrom)
	p.owed += time.Duration(min(added*urgency, 1) * float64(slowestPace))
	if p.owed < shortestPause {
		return 0
	}
	pause := min(p.owed, longestPause)
	p.owed = 0
	return pause
}
