package replay

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/parley/parley/messages"
)

// Unreached is a broker to which a trace leads, and which could not be read.
type Unreached struct {
	Broker string `json:"broker"`
	Reason string `json:"reason"`
}

// Trace follows a dialog, also one that has ended, and with [TraceQuery.Elsewhere] from broker to broker. It is
// refused as [messages.NotFound] if there has been none, and gives a [TrimmedError] if it has ended
// and nothing of it is kept.
func (h *History) Trace(ctx context.Context, query TraceQuery) (*Trace, error) {
	root, err := parseCrossing(query.Dialog, h.core.Name)
	if err != nil {
		return nil, err
	}
	query.MaxSteps = cmp.Or(query.MaxSteps, DefaultSteps)
	j := &journey{
		query: query, legPage: query, entry: h, root: root,
		legs: map[string]*tracer{}, leads: map[string]map[lead]bool{}, failures: map[string]error{},
	}
	if query.Elsewhere != nil {
		// Which steps come first is known only when the legs are joined.
		j.legPage.MaxSteps += query.SkipSteps
		j.legPage.SkipSteps = 0
	}
	if err := j.start(ctx); err != nil {
		return nil, err
	}
	for len(j.pending) > 0 && j.steps() <= j.legPage.MaxSteps+query.LookAhead {
		broker := j.pending[0]
		j.pending = j.pending[1:]
		if err := j.travel(ctx, broker); err != nil {
			return nil, err
		}
	}
	return j.join()
}

// journey is a trace over all the brokers that it leads to. Each broker's part is a leg, which is traced anew whenever
// another leg has found more for it to follow.
type journey struct {
	query TraceQuery
	// legPage says which steps each leg keeps.
	legPage TraceQuery
	entry   *History
	root    crossing

	legs     map[string]*tracer
	leads    map[string]map[lead]bool
	pending  []string
	failures map[string]error
}

func (j *journey) start(ctx context.Context) error {
	here := j.entry.core.Name
	if j.root.origin == here {
		if err := j.travel(ctx, here); err != nil {
			return err
		}
		// The number may be the one that a dialog from elsewhere has here.
		root, crosses := j.legs[here].known[j.root.number]
		if !crosses || root == j.root {
			return nil
		}
		j.root = root
	}
	j.addLead(j.root.origin, lead{dialog: j.root})
	j.addLead(here, lead{dialog: j.root})
	return nil
}

func (j *journey) addLead(broker string, found lead) {
	if j.leads[broker][found] {
		return
	}
	if j.leads[broker] == nil {
		j.leads[broker] = map[lead]bool{}
	}
	j.leads[broker][found] = true
	if !slices.Contains(j.pending, broker) && j.failures[broker] == nil {
		j.pending = append(j.pending, broker)
	}
}

// travel traces a broker's leg. Only a failure at the broker that was asked fails the whole trace.
func (j *journey) travel(ctx context.Context, broker string) error {
	leg, err := j.leg(ctx, broker)
	if err != nil && (broker == j.entry.core.Name || ctx.Err() != nil) {
		return err
	}
	if err != nil {
		j.failures[broker] = err
	} else {
		j.addLeg(broker, leg)
	}
	return nil
}

func (j *journey) addLeg(broker string, leg *tracer) {
	j.legs[broker] = leg
	for _, other := range slices.Sorted(maps.Keys(leg.found)) {
		for found := range leg.found[other] {
			j.addLead(other, found)
		}
	}
}

func (j *journey) leg(ctx context.Context, broker string) (*tracer, error) {
	var root uint64
	if broker == j.root.origin {
		root = j.root.number
	}
	isAway := broker != j.entry.core.Name
	create := func() *tracer {
		t := newTracer(broker, root, j.legPage, j.leads[broker])
		t.isAway = isAway
		return t
	}
	if !isAway {
		return j.entry.traceLeg(ctx, create, j.query.Until)
	}
	if j.query.Elsewhere == nil {
		return nil, messages.NotFound.Errorf("only the history of broker %s is at hand", j.entry.core.Name)
	}
	there, err := j.query.Elsewhere(ctx, broker)
	if err != nil {
		return nil, err
	}
	until, err := j.entry.asTime(ctx, j.query.Until)
	if err != nil {
		return nil, err
	}
	return there.traceLeg(ctx, create, until)
}

// asTime returns a moment that means something on another broker, as a position does not.
func (h *History) asTime(ctx context.Context, at At) (At, error) {
	if at.following == 0 {
		return at, nil
	}
	moment, err := h.At(ctx, at)
	if err != nil {
		return at, err
	}
	status, err := moment.Outline(ctx, messages.StatusQuery{Page: messages.Page{Limit: 1}})
	if err != nil {
		return at, err
	}
	return At{time: status.Time}, nil
}

func (j *journey) steps() int {
	count := 0
	for _, leg := range j.legs {
		count += len(leg.Steps)
	}
	return count
}

func (j *journey) join() (*Trace, error) {
	whole := &Trace{Dialog: j.root.name()}
	first := j.legs[j.root.origin]
	if err := j.absence(first); err != nil {
		return nil, err
	}
	if first != nil {
		*whole = first.Trace
		whole.Open = nil
	}
	steps := j.interleave()
	steps = steps[min(len(steps), j.query.SkipSteps-j.legPage.SkipSteps):]
	whole.Steps = steps[:min(len(steps), j.query.MaxSteps)]
	later := len(steps) - len(whole.Steps)
	for _, broker := range slices.Sorted(maps.Keys(j.legs)) {
		leg := j.legs[broker]
		later += leg.Later
		whole.Abandoned = whole.Abandoned || leg.Abandoned
		for _, open := range leg.Open {
			if !slices.Contains(whole.Open, open) {
				whole.Open = append(whole.Open, open)
			}
		}
	}
	whole.Abandoned = whole.Abandoned || later > j.query.LookAhead
	whole.Later = min(later, j.query.LookAhead)
	whole.Cut = whole.Abandoned || later > 0
	for _, step := range whole.Steps {
		for _, name := range []string{step.From, step.To} {
			if name != "" && !slices.Contains(whole.Participants, name) {
				whole.Participants = append(whole.Participants, name)
			}
		}
	}
	for _, broker := range slices.Sorted(maps.Keys(j.failures)) {
		whole.Unreached = append(whole.Unreached, Unreached{broker, j.failures[broker].Error()})
	}
	return whole, nil
}

// absence tells why no broker has anything of the dialog, if none has. First is the leg where it began.
func (j *journey) absence(first *tracer) error {
	for _, leg := range j.legs {
		if leg.stepCount+len(leg.Sides) > 0 {
			return nil
		}
	}
	if first != nil {
		return first.absence
	}
	const rule = "broker %s has nothing of dialog %s, and broker %s could not be read: %v"
	return messages.NotFound.Errorf(rule, j.entry.core.Name, j.root.name(), j.root.origin, j.failures[j.root.origin])
}

// interleave goes by time, but never puts an arrival before its sending, whatever the brokers' clocks say.
func (j *journey) interleave() []Step {
	brokers := slices.Sorted(maps.Keys(j.legs))
	taken := map[string]int{}
	next := func(broker string) *Step {
		if leg := j.legs[broker]; leg != nil && taken[broker] < len(leg.Steps) {
			return &leg.Steps[taken[broker]]
		}
		return nil
	}
	waits := func(broker string) bool {
		cause := j.legs[broker].sources[taken[broker]]
		sending := next(cause.broker)
		return sending != nil && sending.Position <= cause.position
	}
	goesBefore := func(a, b string) bool {
		if waits(a) != waits(b) {
			return waits(b)
		}
		return next(a).Time.Before(next(b).Time)
	}
	var steps []Step
	for i := range j.steps() {
		chosen := -1
		for k, broker := range brokers {
			if next(broker) != nil && (chosen < 0 || goesBefore(broker, brokers[chosen])) {
				chosen = k
			}
		}
		steps = append(steps, *next(brokers[chosen]))
		if len(j.legs)+len(j.failures) > 1 {
			steps[i].Broker = brokers[chosen]
		}
		taken[brokers[chosen]]++
	}
	return steps
}
