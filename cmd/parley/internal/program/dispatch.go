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
	// children has the oldest first. Turns fill them in that order, so that those not needed stay idle.
	children []*child
	waiting  []*turn
	// retired counts the children that take no more turns.
	retired int
	// highestMaxTurns is the highest max_turns among the processes, as of the last that was written.
	highestMaxTurns int
	// stopping counts the processes that have been told to end.
	stopping sync.WaitGroup
	load     load
}

// child is a child process with the turns that it holds.
type child struct {
	*process
	held map[uint64]*turn
	// open counts those that lack their last answer. Opened is signalled when one is added.
	open     int
	opened   chan struct{}
	lastTurn uint64
	// maxTurns is what the program has asked for, or 0.
	maxTurns int
	// exclusive is set while it holds an exclusive turn, and retired once it takes no more.
	exclusive, retired bool
	idle               *time.Timer

	// gone is closed when the process has ended, for this reason.
	gone   chan struct{}
	reason error
	warn   sync.Once
}

// turn is one message that a process handles, or that waits for a process.
type turn struct {
	// exclusive tells that it must be the only turn in its process.
	exclusive bool
	// placed is made for a turn that has to wait. It is closed when it has a child or an error.
	placed chan struct{}
	child  *child
	err    error
	number uint64
	// offset is where its lines begin in the process's input, if it is the only turn there.
	offset int64
	// answers gets its lines, and released is closed when it reads no more.
	answers  chan *answer
	released chan struct{}

	answered, overdue bool
}

// place waits for a process that can take the turn, and starts one if it may. The turn must be released.
func (d *dispatcher) place(ctx context.Context, exclusive bool) (*turn, error) {
	t := &turn{exclusive: exclusive, answers: make(chan *answer, maxCommands+1), released: make(chan struct{})}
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
	// reserved gets no more turns, so that it comes free for an exclusive one.
	var reserved *child
	d.waiting = slices.DeleteFunc(d.waiting, func(t *turn) bool {
		if d.tryToPlace(t, reserved) {
			close(t.placed)
			return true
		}
		if t.exclusive && reserved == nil {
			reserved = d.leastBusy()
		}
		return false
	})
}

// leastBusy returns nil if all processes are retired.
func (d *dispatcher) leastBusy() *child {
	var least *child
	for _, c := range d.children {
		if !c.retired && (least == nil || len(c.held) < len(least.held)) {
			least = c
		}
	}
	return least
}

// maxActive is how many processes may take turns. A retired one gives up its place, since its last turn
// may be long, but they must not pile up: with them there are at most twice MaxProcesses.
func (d *dispatcher) maxActive() int {
	return min(d.config.MaxProcesses, 2*d.config.MaxProcesses-d.retired)
}

func (d *dispatcher) updateCapacity() { d.load.setCapacity(d.highestMaxTurns * d.maxActive()) }

// tryToPlace reports false if the turn has to wait.
func (d *dispatcher) tryToPlace(t *turn, reserved *child) bool {
	for _, c := range d.children {
		if c != reserved && c.canTake(t) {
			c.add(t)
			return true
		}
	}
	if len(d.children)-d.retired >= d.maxActive() {
		return false
	}
	started, err := start(d.config)
	if err != nil {
		t.err = fmt.Errorf("%w: %w", ErrCannotStart, err)
		return true
	}
	c := &child{process: started, held: map[uint64]*turn{}, opened: make(chan struct{}, 1), gone: make(chan struct{})}
	c.idle = time.AfterFunc(d.config.Idle, func() { d.stopIfIdle(c) })
	d.children = append(d.children, c)
	c.add(t)
	go d.listen(c)
	return true
}

func (c *child) canTake(t *turn) bool {
	return len(c.held) == 0 || len(c.held) < c.maxTurns && !t.exclusive && !c.exclusive && !c.retired
}

func (c *child) add(t *turn) {
	if len(c.held) == 0 {
		c.idle.Stop()
		// What came before the first turn may be why the process could not start.
		if c.lastTurn > 0 {
			c.stderr.forget()
		}
	}
	c.lastTurn++
	t.child = c
	t.number = c.lastTurn
	t.offset = c.queued.Load()
	c.held[t.number] = t
	c.exclusive = t.exclusive
	c.open++
	select {
	case c.opened <- struct{}{}:
	default:
	}
}

// release takes a turn from its process, which has answered it or is gone.
func (d *dispatcher) release(t *turn) {
	close(t.released)
	d.mutex.Lock()
	defer d.mutex.Unlock()
	c := t.child
	delete(c.held, t.number)
	switch {
	case len(c.held) > 0:
		c.killIfAllOverdue()
	case c.retired:
		d.stop(c)
	default:
		c.idle.Reset(d.config.Idle)
	}
	d.placeWaiting()
}

// giveUpOn has a turn's process killed, though not before its other turns have had their time.
func (d *dispatcher) giveUpOn(t *turn) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if c := t.child; c.held[t.number] == t {
		t.overdue = true
		d.markRetired(c)
		c.killIfAllOverdue()
	}
}

// markRetired gives a process no more turns, and lets another take its place.
func (d *dispatcher) markRetired(c *child) {
	if c.retired || !slices.Contains(d.children, c) {
		return
	}
	c.retired = true
	d.retired++
	if len(c.held) == 0 {
		d.stop(c)
	}
	d.updateCapacity()
	d.placeWaiting()
}

func (c *child) killIfAllOverdue() {
	if !c.retired {
		return
	}
	for _, t := range c.held {
		if !t.overdue {
			return
		}
	}
	go c.kill()
}

func (d *dispatcher) stopIfIdle(c *child) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if len(c.held) == 0 {
		d.stop(c)
	}
}

func (d *dispatcher) stop(c *child) {
	if index := slices.Index(d.children, c); index >= 0 {
		d.children = slices.Delete(d.children, index, index+1)
		if c.retired {
			d.retired--
			d.updateCapacity()
		}
		c.idle.Stop()
		close(c.opened)
		d.stopping.Go(c.stop)
	}
}

// close stops all processes. No turn may be running.
func (d *dispatcher) close() {
	d.mutex.Lock()
	for len(d.children) > 0 {
		d.stop(d.children[0])
	}
	d.mutex.Unlock()
	d.stopping.Wait()
}

// listen passes a process's lines on until it fails or is stopped.
func (d *dispatcher) listen(c *child) {
	defer close(c.gone)
	for c.reason == nil && d.awaitOpenTurn(c) {
		line, err := c.lines.Next()
		if err != nil {
			d.retire(c)
			c.reason = c.explain(err)
		} else if err := d.route(c, line); err != nil {
			d.retire(c)
			quoted := fmt.Errorf("%s: %w", messages.Quote(string(line)), err)
			c.reason = fmt.Errorf("the program wrote %w", messages.Private(quoted))
		}
	}
	if c.reason != nil {
		// Where it is in its exchange with us is unknown.
		c.kill()
	}
}

// awaitOpenTurn keeps a line that is written between turns unread, so that it fails the next and is seen.
func (d *dispatcher) awaitOpenTurn(c *child) bool {
	for {
		d.mutex.Lock()
		open := c.open
		d.mutex.Unlock()
		if open > 0 {
			return true
		}
		if _, listed := <-c.opened; !listed {
			return false
		}
	}
}

func (d *dispatcher) retire(c *child) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.markRetired(c)
}

func (d *dispatcher) route(c *child, line []byte) error {
	got := &answer{}
	if err := got.decode(line); err != nil {
		return err
	}
	if got.MaxTurns != nil {
		d.setMaxTurns(c, *got.MaxTurns)
		return nil
	}
	t, err := d.turnOf(c, got)
	if err != nil {
		return err
	}
	if got.tagged && got.Shared != nil && len(t.answers) >= maxCommands {
		// Waiting for this turn would hold up the others, for which it may be waiting itself.
		return fmt.Errorf("a turn may have %d commands of shared state that await their results", maxCommands)
	}
	select {
	case t.answers <- got:
	case <-t.released:
	}
	return nil
}

func (d *dispatcher) turnOf(c *child, got *answer) (*turn, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	t := c.held[got.Turn]
	switch {
	case t != nil && !t.answered:
	case c.maxTurns == 0:
		const text = `an answer must repeat its delivery's "turn", here %d, and a turn has one last answer`
		return nil, fmt.Errorf(text, c.lastTurn)
	default:
		return nil, errors.New(`an answer must repeat the "turn" of a delivery, and a turn has one last answer`)
	}
	got.tagged = c.maxTurns > 0
	if got.Shared == nil {
		t.answered = true
		c.open--
	}
	return t, nil
}

func (d *dispatcher) setMaxTurns(c *child, count int) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	c.maxTurns = count
	if count > 1 {
		c.holdsMany.Store(true)
	}
	d.highestMaxTurns = count
	for _, other := range d.children {
		d.highestMaxTurns = max(d.highestMaxTurns, other.maxTurns)
	}
	d.updateCapacity()
	d.placeWaiting()
}
