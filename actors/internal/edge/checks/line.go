package checks

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// callersAtOnce is how many callers can each keep all cores busy before another's check has to wait.
// It bounds the memory that checks take.
const callersAtOnce = 4

// Sender identifies the caller of a request, as far as NATS lets the broker know it.
type Sender struct {
	// Inbox is what a caller's reply subjects have in common. Requests without one cannot be told
	// apart, so they count as one caller's.
	Inbox string
	// Name is the service that the request acts as, or is posted to. A request without an inbox may be
	// from any caller that uses the same name. An operator's request has no name, and follows them all.
	Name string
}

// Size measures requests.
type Size struct{ Requests, Bytes int }

// Line holds requests until their jobs are done, and passes each on after those that came before it
// and may be from the same caller.
type Line struct {
	// most is what one caller may have in the line. All callers together may have twice that.
	most  Size
	cores int
	// running has a token for each job that runs.
	running chan struct{}
	held    atomic.Int64

	mutex     sync.Mutex
	heldBytes int
	callers   map[string]*caller
	// latest has the last place of each caller under each name.
	latest map[string]map[*caller]*Place
}

type caller struct {
	last    *Place
	held    Size
	jobs    []job
	workers int
}

type job struct {
	place *Place
	run   func()
}

// Place is one request's place in a line.
type Place struct {
	line   *Line
	from   Sender
	caller *caller
	bytes  int
	pass   func()
	// awaited counts what it waits for: its jobs, the places that it follows, and the call of Release.
	awaited   int
	followers []*Place
}

// NewLine returns a line with room for so much from each caller.
func NewLine(most Size) *Line {
	cores := runtime.GOMAXPROCS(0)
	return &Line{
		most: most, cores: cores, running: make(chan struct{}, callersAtOnce*cores),
		callers: map[string]*caller{}, latest: map[string]map[*caller]*Place{},
	}
}

// IsEmpty reports whether all that has entered has been passed on.
func (l *Line) IsEmpty() bool { return l.held.Load() == 0 }

// Holds reports whether a request from this sender would follow another.
func (l *Line) Holds(from Sender) bool {
	if l.IsEmpty() {
		return false
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return len(l.ahead(from)) > 0
}

// HasRoom reports whether a request is within the limits. The limit for one caller never refuses its only request.
func (l *Line) HasRoom(from Sender, bytes int) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.held.Load() >= int64(2*l.most.Requests) || l.heldBytes >= 2*l.most.Bytes {
		return false
	}
	own := l.callers[from.Inbox]
	return own == nil || own.held.Requests < l.most.Requests && own.held.Bytes+bytes <= l.most.Bytes
}

// ahead returns the places that a new request must follow directly. Through them it follows all the earlier ones.
func (l *Line) ahead(from Sender) (places []*Place) {
	if own := l.callers[from.Inbox]; own != nil {
		places = append(places, own.last)
	}
	unknown := l.callers[""]
	switch {
	case from.Inbox == "":
		for _, place := range l.latest[from.Name] {
			places = append(places, place)
		}
	case unknown == nil:
	case from.Name == "":
		places = append(places, unknown.last)
	case l.latest[from.Name][unknown] != nil:
		places = append(places, l.latest[from.Name][unknown])
	}
	return places
}

// Enter gives a request its place. Pass is called once, after [Place.Release], on any goroutine.
func (l *Line) Enter(from Sender, bytes int, pass func()) *Place {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	p := &Place{line: l, from: from, bytes: bytes, pass: pass, awaited: 1}
	for _, earlier := range l.ahead(from) {
		p.follow(earlier)
	}
	if l.callers[from.Inbox] == nil {
		l.callers[from.Inbox] = &caller{}
	}
	p.caller = l.callers[from.Inbox]
	p.caller.last = p
	p.caller.held.Requests++
	p.caller.held.Bytes += bytes
	// A request without an inbox follows all others under its name, so later ones need only follow it.
	if l.latest[from.Name] == nil || from.Inbox == "" {
		l.latest[from.Name] = map[*caller]*Place{}
	}
	l.latest[from.Name][p.caller] = p
	l.heldBytes += bytes
	l.held.Add(1)
	return p
}

// Passed returns a channel that is closed when all that is in the line now has been passed on.
func (l *Line) Passed() <-chan struct{} {
	passed := make(chan struct{})
	end := &Place{line: l, pass: func() { close(passed) }, awaited: 1}
	l.mutex.Lock()
	for _, each := range l.callers {
		end.follow(each.last)
	}
	l.mutex.Unlock()
	end.Release()
	return passed
}

func (p *Place) follow(earlier *Place) {
	earlier.followers = append(earlier.followers, p)
	p.awaited++
}

// Go has a job run before the request is passed on. It never waits. A caller's jobs start in order.
func (p *Place) Go(run func()) {
	l := p.line
	l.mutex.Lock()
	defer l.mutex.Unlock()
	p.awaited++
	p.caller.jobs = append(p.caller.jobs, job{p, run})
	if p.caller.workers < l.cores {
		p.caller.workers++
		go l.work(p.caller)
	}
}

func (l *Line) work(own *caller) {
	for {
		next, found := l.nextJob(own)
		if !found {
			return
		}
		l.running <- struct{}{}
		next.run()
		<-l.running
		next.place.Release()
	}
}

// nextJob takes a caller's next job. If there is none, it counts the worker as ended.
func (l *Line) nextJob(own *caller) (_ job, found bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(own.jobs) == 0 {
		own.workers--
		return job{}, false
	}
	next := own.jobs[0]
	own.jobs[0] = job{}
	own.jobs = own.jobs[1:]
	return next, true
}

// Release declares that only the request's own jobs may add further jobs. It may pass on this request and those
// behind it.
func (p *Place) Release() {
	l := p.line
	l.mutex.Lock()
	ready := p.countDown(nil)
	l.mutex.Unlock()
	for len(ready) > 0 {
		first := ready[0]
		first.pass()
		ready = l.leave(first, ready[1:])
	}
}

// countDown adds the place to ready if it awaits nothing more.
func (p *Place) countDown(ready []*Place) []*Place {
	p.awaited--
	if p.awaited == 0 {
		return append(ready, p)
	}
	return ready
}

// leave adds to ready the places that waited only for this one.
func (l *Line) leave(p *Place, ready []*Place) []*Place {
	if p.caller == nil {
		return ready
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, follower := range p.followers {
		ready = follower.countDown(ready)
	}
	p.caller.held.Requests--
	p.caller.held.Bytes -= p.bytes
	if p.caller.last == p {
		delete(l.callers, p.from.Inbox)
	}
	named := l.latest[p.from.Name]
	if named[p.caller] == p {
		delete(named, p.caller)
	}
	if len(named) == 0 {
		delete(l.latest, p.from.Name)
	}
	l.heldBytes -= p.bytes
	l.held.Add(-1)
	return ready
}
