package program

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/parley/parley/messages"
)

// maxCommands of shared state may wait for their results in one turn.
const maxCommands = 64

// dispatcher gives each turn a process, and each line from a process to its turn.
type dispatcher struct {
	config *Config

	mutex sync.Mutex
	// members has the oldest first. Turns fill them in that order, so that those not needed stay idle.
	members []*member
	waiting []*turn
	// retired counts the members that take no more turns.
	retired int
	// mostTurns is the highest max_turns among the processes, as of the last that was written.
	mostTurns int
	// stopping counts the processes that have been told to end.
	stopping sync.WaitGroup
	load     load
}

// member is a process with the turns that it holds.
type member struct {
	*process
	held map[uint64]*turn
	// open counts those that lack their last answer. Opened is signalled when one is added.
	open     int
	opened   chan struct{}
	lastTurn uint64
	// maxTurns is what the program has asked for, or 0.
	maxTurns int
	// exclusive is set while it holds a turn that must have no company, and retired once it takes no more.
	exclusive, retired bool
	idle               *time.Timer

	// over is closed when the process is gone, for this reason.
	over   chan struct{}
	reason error
	warn   sync.Once
}

// turn is the stay of one message in a process.
type turn struct {
	alone bool
	// placed is made for a turn that has to wait. It is closed when it has a member or an error.
	placed chan struct{}
	member *member
	err    error
	number uint64
	// offset is where its lines begin in the process's input, if it is alone there.
	offset int64
	// answers gets its lines, and left is closed when it reads no more.
	answers chan *answer
	left    chan struct{}

	answered, overdue bool
}

// place waits for a process with room, and starts one if it may. The turn must be released.
func (d *dispatcher) place(ctx context.Context, alone bool) (*turn, error) {
	t := &turn{alone: alone, answers: make(chan *answer, maxCommands+1), left: make(chan struct{})}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if len(d.waiting) == 0 && d.tryToPlace(t, nil) {
		return t, t.err
	}
	t.placed = make(chan struct{})
	d.waiting = append(d.waiting, t)
	d.placeWaiting()
	d.mutex.Unlock()
	select {
	case <-t.placed:
	case <-ctx.Done():
	}
	d.mutex.Lock()
	if index := slices.Index(d.waiting, t); index >= 0 {
		d.waiting = slices.Delete(d.waiting, index, index+1)
		d.placeWaiting()
		return nil, context.Cause(ctx)
	}
	return t, t.err
}

func (d *dispatcher) placeWaiting() {
	// reserved gets no more turns, so that it comes free for one that must be alone.
	var reserved *member
	d.waiting = slices.DeleteFunc(d.waiting, func(t *turn) bool {
		if d.tryToPlace(t, reserved) {
			close(t.placed)
			return true
		}
		if t.alone && reserved == nil {
			reserved = d.leastBusy()
		}
		return false
	})
}

// leastBusy returns nil if all processes are retired.
func (d *dispatcher) leastBusy() *member {
	var least *member
	for _, m := range d.members {
		if !m.retired && (least == nil || len(m.held) < len(least.held)) {
			least = m
		}
	}
	return least
}

// mostActive is how many processes may take turns. A retired one gives up its place, since its last turn
// may be long, but they must not pile up: with them there are at most twice MaxProcesses.
func (d *dispatcher) mostActive() int {
	return min(d.config.MaxProcesses, 2*d.config.MaxProcesses-d.retired)
}

func (d *dispatcher) updateRoom() { d.load.setRoom(d.mostTurns * d.mostActive()) }

// tryToPlace reports false if the turn has to wait.
func (d *dispatcher) tryToPlace(t *turn, reserved *member) bool {
	for _, m := range d.members {
		if m != reserved && m.hasRoomFor(t) {
			m.add(t)
			return true
		}
	}
	if len(d.members)-d.retired >= d.mostActive() {
		return false
	}
	started, err := start(d.config)
	if err != nil {
		t.err = fmt.Errorf("%w: %w", ErrCannotStart, err)
		return true
	}
	m := &member{process: started, held: map[uint64]*turn{}, opened: make(chan struct{}, 1), over: make(chan struct{})}
	m.idle = time.AfterFunc(d.config.Idle, func() { d.stopIfIdle(m) })
	d.members = append(d.members, m)
	m.add(t)
	go d.listen(m)
	return true
}

func (m *member) hasRoomFor(t *turn) bool {
	return len(m.held) == 0 || len(m.held) < m.maxTurns && !t.alone && !m.exclusive && !m.retired
}

func (m *member) add(t *turn) {
	if len(m.held) == 0 {
		m.idle.Stop()
		// What came before the first turn may be why the process could not start.
		if m.lastTurn > 0 {
			m.stderr.forget()
		}
	}
	m.lastTurn++
	t.member = m
	t.number = m.lastTurn
	t.offset = m.queued.Load()
	m.held[t.number] = t
	m.exclusive = t.alone
	m.open++
	select {
	case m.opened <- struct{}{}:
	default:
	}
}

// release takes a turn from its process, which has answered it or is gone.
func (d *dispatcher) release(t *turn) {
	close(t.left)
	d.mutex.Lock()
	defer d.mutex.Unlock()
	m := t.member
	delete(m.held, t.number)
	switch {
	case len(m.held) > 0:
		m.killIfAllOverdue()
	case m.retired:
		d.stop(m)
	default:
		m.idle.Reset(d.config.Idle)
	}
	d.placeWaiting()
}

// giveUpOn has a turn's process killed, though not before its other turns have had their time.
func (d *dispatcher) giveUpOn(t *turn) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if m := t.member; m.held[t.number] == t {
		t.overdue = true
		d.markRetired(m)
		m.killIfAllOverdue()
	}
}

// markRetired gives a process no more turns, and lets another take its place.
func (d *dispatcher) markRetired(m *member) {
	if m.retired || !slices.Contains(d.members, m) {
		return
	}
	m.retired = true
	d.retired++
	if len(m.held) == 0 {
		d.stop(m)
	}
	d.updateRoom()
	d.placeWaiting()
}

func (m *member) killIfAllOverdue() {
	if !m.retired {
		return
	}
	for _, t := range m.held {
		if !t.overdue {
			return
		}
	}
	go m.kill()
}

func (d *dispatcher) stopIfIdle(m *member) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if len(m.held) == 0 {
		d.stop(m)
	}
}

func (d *dispatcher) stop(m *member) {
	if index := slices.Index(d.members, m); index >= 0 {
		d.members = slices.Delete(d.members, index, index+1)
		if m.retired {
			d.retired--
			d.updateRoom()
		}
		m.idle.Stop()
		close(m.opened)
		d.stopping.Go(m.stop)
	}
}

// close stops all processes. No turn may be running.
func (d *dispatcher) close() {
	d.mutex.Lock()
	for len(d.members) > 0 {
		d.stop(d.members[0])
	}
	d.mutex.Unlock()
	d.stopping.Wait()
}

// listen passes a process's lines on until it fails or is stopped.
func (d *dispatcher) listen(m *member) {
	defer close(m.over)
	for m.reason == nil && d.awaitOpenTurn(m) {
		line, err := m.lines.Next()
		if err != nil {
			d.retire(m)
			m.reason = m.explain(err)
		} else if err := d.route(m, line); err != nil {
			d.retire(m)
			m.reason = fmt.Errorf("the program wrote %w", messages.Private(fmt.Errorf("%s: %w", messages.Quote(string(line)), err)))
		}
	}
	if m.reason != nil {
		// Where it is in its exchange with us is unknown.
		m.kill()
	}
}

// awaitOpenTurn keeps a line that is written between turns unread, so that it fails the next and is seen.
func (d *dispatcher) awaitOpenTurn(m *member) bool {
	for {
		d.mutex.Lock()
		open := m.open
		d.mutex.Unlock()
		if open > 0 {
			return true
		}
		if _, listed := <-m.opened; !listed {
			return false
		}
	}
}

func (d *dispatcher) retire(m *member) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.markRetired(m)
}

func (d *dispatcher) route(m *member, line []byte) error {
	got := &answer{}
	if err := got.decode(line); err != nil {
		return err
	}
	if got.MaxTurns != nil {
		d.setMaxTurns(m, *got.MaxTurns)
		return nil
	}
	t, err := d.turnOf(m, got)
	if err != nil {
		return err
	}
	if got.tagged && got.Shared != nil && len(t.answers) >= maxCommands {
		// Waiting for this turn would hold up the others, for which it may be waiting itself.
		return fmt.Errorf("a turn may have %d commands of shared state that await their results", maxCommands)
	}
	select {
	case t.answers <- got:
	case <-t.left:
	}
	return nil
}

func (d *dispatcher) turnOf(m *member, got *answer) (*turn, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	t := m.held[got.Turn]
	switch {
	case t != nil && !t.answered:
	case m.maxTurns == 0:
		return nil, fmt.Errorf(`an answer must repeat its delivery's "turn", here %d, and a turn has one last answer`, m.lastTurn)
	default:
		return nil, errors.New(`an answer must repeat the "turn" of a delivery, and a turn has one last answer`)
	}
	got.tagged = m.maxTurns > 0
	if got.Shared == nil {
		t.answered = true
		m.open--
	}
	return t, nil
}

func (d *dispatcher) setMaxTurns(m *member, count int) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	m.maxTurns = count
	if count > 1 {
		m.holdsMany.Store(true)
	}
	d.mostTurns = count
	for _, other := range d.members {
		d.mostTurns = max(d.mostTurns, other.maxTurns)
	}
	d.updateRoom()
	d.placeWaiting()
}
