package replay

import (
	"cmp"
	"context"
	"slices"

	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// DefaultSteps is where a trace is cut unless its query says otherwise.
const DefaultSteps = 1000

// TraceQuery asks for a dialog's conversation, and all that it caused.
type TraceQuery struct {
	Dialog string
	// Until shows the trace as it was at a moment.
	Until At
	// MaxSteps defaults to [DefaultSteps].
	MaxSteps int
	// SkipSteps leaves out the first steps, for a trace that is shown a page at a time.
	SkipSteps int
	// LookAhead is how many steps beyond the last one given are followed, and counted in [Trace.Later].
	LookAhead int
	// Elsewhere returns the history of another broker, to follow dialogs there. It may be asked for one several times.
	Elsewhere func(ctx context.Context, broker string) (*History, error)
}

// Trace is a dialog and its effects: what each turn did that consumed one of its messages, and so
// on for the dialogs, messages and timers that those turns made.
type Trace struct {
	Dialog string `json:"dialog"`
	// CausedBy are the dialogs whose messages were being handled when it was begun.
	CausedBy []string `json:"caused_by,omitzero"`
	// Origin tells who began it, unless that has been trimmed.
	Origin *Cause `json:"origin,omitzero"`
	// Topic is the one through which it was posted, and Copies are the dialogs of the other subscribers.
	Topic  string   `json:"topic,omitzero"`
	Copies []string `json:"copies,omitzero"`
	// Participants are services and other callers, in the order in which they appear.
	Participants []string `json:"participants"`
	Steps        []Step   `json:"steps"`
	// Open are the dialogs of the trace that had not ended when it stops.
	Open []string `json:"open,omitzero"`
	// TrimmedAt is the oldest point kept, if the dialog began before it.
	TrimmedAt *Point `json:"trimmed_at,omitzero"`
	// Sides are then its endpoints that have not ended. With any, there need be no step.
	Sides []messages.PlacedEndpoint `json:"sides,omitzero"`
	// Cut tells that there were more steps than asked for.
	Cut bool `json:"cut,omitzero"`
	// Later counts them, as far as [TraceQuery.LookAhead] goes. Abandoned tells that there were still
	// more, so that Open is not as of the moment asked for.
	Later     int  `json:"-"`
	Abandoned bool `json:"-"`
	// Unreached are the brokers whose part of it is missing.
	Unreached []Unreached `json:"unreached,omitzero"`
}

// Step is an arrow from one participant to another or, without From, a note at one.
type Step struct {
	Point
	// Broker is that of the position, in a trace that leads to several.
	Broker string `json:"broker,omitzero"`
	From   string `json:"from,omitzero"`
	To     string `json:"to"`
	// Label is the text for a diagram.
	Label string `json:"label"`
	// Client is the Parley-Client header of the request that made the step.
	Client string `json:"client,omitzero"`
	Fact   Fact   `json:"fact"`
}

// newTracer returns the tracer of one broker's part of a trace. root is 0 unless the dialog asked about began there.
func newTracer(broker string, root uint64, page TraceQuery, leads map[lead]bool) *tracer {
	t := &tracer{
		root:      root,
		skipSteps: page.SkipSteps,
		maxSteps:  page.MaxSteps,
		lookAhead: page.LookAhead,
		dialogs:   map[uint64]*tracedDialog{},
		messages:  map[uint64]uint64{},
		letters:   map[uint64]bool{},
		timers:    map[groupTimer]bool{},
		runs:      map[runName]bool{},
		senders:   map[uint64]string{},
		crossings: crossings{
			broker:  broker,
			given:   map[crossing][]lead{},
			found:   map[string]map[lead]bool{},
			known:   map[uint64]crossing{},
			awaited: map[uint64]map[source]bool{},
		},
	}
	if root != 0 {
		t.follow(root)
	}
	t.takeLeads(leads)
	return t
}

// traceLeg takes a tracer through the journal. It needs a new one if a trim makes it start again.
func (h *History) traceLeg(ctx context.Context, create func() *tracer, until At) (*tracer, error) {
	return searching(ctx, h, func(sr *search) (_ *tracer, err error) {
		t := create()
		w := walk{wants: anyOf(&t.terms), each: func(raw RawEntry) error { return t.take(ctx, sr, raw) }}
		w.first, w.last, err = sr.bounds(ctx, Query{Until: until})
		if err != nil {
			return nil, err
		}
		if len(t.given) == 0 {
			w.first, err = sr.beforeDialogStart(ctx, t.root)
			if err != nil {
				return nil, err
			}
		}
		if err := sr.walk(ctx, w); err != nil {
			return nil, err
		}
		return t, t.finish(ctx, sr, until)
	})
}

// tracer follows causes through the journal.
type tracer struct {
	Trace
	crossings
	// absence tells why there is nothing of the root.
	absence error

	root                           uint64
	skipSteps, maxSteps, lookAhead int
	// stepCount includes those that are left out.
	stepCount int
	// sawRootStart tells that the root's beginning has been seen.
	sawRootStart bool
	terms        index.Set

	// These hold what is followed and may yet have effects. A message has the endpoint at which it waits.
	dialogs  map[uint64]*tracedDialog
	messages map[uint64]uint64
	letters  map[uint64]bool
	timers   map[groupTimer]bool
	runs     map[runName]bool
	// senders is by message. The events of a redrive onto a dialog do not name the sender.
	senders map[uint64]string
}

type tracedDialog struct {
	// sides are the services, initiator first, as far as they are known.
	sides [2]string
	open  int
	// crosses tells that a side is on another broker, which may yet send something back.
	crosses bool
}

type groupTimer struct{ service, group, name string }

func (t *tracer) follow(dialog uint64) *tracedDialog {
	if t.dialogs[dialog] == nil {
		t.dialogs[dialog] = &tracedDialog{}
		t.terms.Add(index.Dialog(dialog))
	}
	return t.dialogs[dialog]
}

func (t *tracer) take(ctx context.Context, sr *search, raw RawEntry) error {
	t.followArrivals(raw)
	continues := t.continues(raw)
	if !continues && !slices.ContainsFunc(raw.Events, t.concerns) {
		t.forgetEndedRuns(raw)
		return nil
	}
	describer, err := sr.describer(ctx, raw)
	if err != nil {
		return err
	}
	describer.dialogName = t.dialogName
	// All that a turn did follows from the messages that it consumed.
	turn := continues || slices.ContainsFunc(raw.Events, func(event *events.Event) bool {
		return event.GetMessageConsumed() != nil && t.concerns(event)
	})
	t.followRedrives(raw)
	for _, event := range raw.Events {
		if !t.concerns(event) && (!turn || event.GetMessageConsumed() != nil || event.GetKeyRemoved().GetExpired()) {
			continue
		}
		t.track(raw, event, turn)
		t.trackCrossing(raw, event)
		t.trackRun(raw, event)
		if fact := describer.fact(event); fact.Kind != "" && (fact.Kind != Opened || isInitiator(event)) {
			if !t.add(t.step(raw, event, fact), raw.Cause) {
				return errEnough
			}
		}
	}
	t.forgetEnded(raw)
	t.forgetEndedRuns(raw)
	if len(t.dialogs)+len(t.messages)+len(t.letters)+len(t.timers)+len(t.runs)+len(t.given) == 0 {
		return errEnough
	}
	return nil
}

// followRedrives follows the messages that an entry makes of followed dead letters. A dialog that was
// open before has other messages too, which are no effects of this one.
func (t *tracer) followRedrives(raw RawEntry) {
	// posts holds the dialogs that the entry opens, and arrivals its messages by id.
	posts := map[uint64]bool{}
	arrivals := map[uint64]*events.MessageQueued{}
	var latest *events.MessageQueued
	for _, event := range raw.Events {
		if event.GetEndpointOpened() != nil {
			posts[event.Dialog()] = true
		}
		if queued := event.GetMessageQueued(); queued != nil {
			arrivals[queued.Message.Id] = queued
			latest = queued
		}
		removed := event.GetDeadLetterRemoved()
		if !t.letters[removed.GetId()] || removed.RedrivenAs == 0 {
			continue
		}
		// Formats 1 and 2 do not name the new message, which came just before.
		queued := cmp.Or(arrivals[removed.RedrivenId], latest)
		t.followMessage(queued.Message.Id, queued.Endpoint)
		t.senders[queued.Message.Id] = t.senders[removed.Id]
		if posts[removed.RedrivenAs] {
			t.follow(removed.RedrivenAs)
		}
	}
}

func isInitiator(event *events.Event) bool {
	return event.GetEndpointOpened().Side().Role() == messages.Initiator
}

// concerns reports whether an event is about something that is followed.
func (t *tracer) concerns(event *events.Event) bool {
	if t.dialogs[event.Dialog()] != nil || t.letters[event.GetDeadLetterRemoved().GetId()] {
		return true
	}
	id := cmp.Or(referred(event).GetId(), event.GetMessageQueued().GetMessage().GetId())
	if _, followed := t.messages[id]; followed {
		return true
	}
	name := cmp.Or(
		event.GetMessageQueued().GetTimer(),
		event.GetTimerSet().GetTimer(),
		event.GetTimerCancelled().GetTimer(),
	)
	return name != "" && t.timers[groupTimer{event.Name, event.Group, name}]
}

// referred returns the waiting message that an event is about, or nil.
func referred(event *events.Event) *events.MessageRef {
	return cmp.Or(
		event.GetMessageConsumed(),
		event.GetMessageRemoved(),
		event.GetMessageFailed().GetMessage(),
		event.GetMessageResumed().GetMessage(),
	)
}

// track starts or stops following what an event of the trace makes or ends.
func (t *tracer) track(raw RawEntry, event *events.Event, turn bool) {
	switch fact := event.Fact.(type) {
	case *events.Event_EndpointOpened:
		id := fact.EndpointOpened.Side()
		if id.Dialog() == t.root && (isInitiator(event) || fact.EndpointOpened.OneWay) {
			t.noteRootStart(raw)
		}
		if isInitiator(event) || fact.EndpointOpened.OneWay || t.dialogs[id.Dialog()] != nil {
			dialog := t.follow(id.Dialog())
			dialog.sides[id&1] = event.Name
			dialog.sides[id.Peer()&1] = fact.EndpointOpened.Peer
			dialog.open++
		}
	case *events.Event_EndpointClosed:
		if dialog := t.dialogs[event.Dialog()]; dialog != nil {
			dialog.open--
		}
	case *events.Event_MessageQueued:
		queued := fact.MessageQueued
		t.followMessage(queued.Message.Id, queued.Endpoint)
		delete(t.timers, groupTimer{event.Name, event.Group, queued.Timer})
		if queued.Timer == "" {
			t.terms.Add(index.Dialog(event.Dialog()))
		}
	case *events.Event_DelayEnded:
		t.followMessage(fact.DelayEnded.Id, fact.DelayEnded.Endpoint)
	case *events.Event_MessageConsumed, *events.Event_MessageRemoved:
		id := referred(event).Id
		delete(t.messages, id)
		if event.GetMessageRemoved() != nil && makesDeadLetters(raw, event.Dialog()) {
			t.followLetter(id)
		}
	case *events.Event_DeadLettered:
		if message := fact.DeadLettered.Message; message != nil {
			t.followLetter(message.Id)
		}
	case *events.Event_DeadLetterRemoved:
		delete(t.letters, fact.DeadLetterRemoved.Id)
	case *events.Event_TimerSet:
		// A timer that something else sets anew is no longer this dialog's doing.
		if timer := (groupTimer{event.Name, event.Group, fact.TimerSet.Timer}); turn && timer.name != "" {
			t.timers[timer] = true
			t.terms.Add(index.Group(event.Group))
		} else if raw.Cause != nil {
			// The broker itself only puts a timer off.
			delete(t.timers, timer)
		}
	case *events.Event_TimerCancelled:
		delete(t.timers, groupTimer{event.Name, event.Group, fact.TimerCancelled.Timer})
	}
}

// noteRootStart takes the entry that began the root.
func (t *tracer) noteRootStart(raw RawEntry) {
	t.sawRootStart = true
	t.CausedBy = t.consumedDialogs(raw)
	t.Origin = new(describeCause(raw.Entry))
	fanout := raw.fanoutOf(t.root)
	if fanout == nil {
		return
	}
	t.Topic = fanout.Topic
	for dialog := fanout.FirstDialog; dialog <= fanout.LastDialog; dialog++ {
		if dialog != t.root {
			t.Copies = append(t.Copies, t.dialogName(dialog))
		}
	}
}

func (t *tracer) followMessage(id, endpoint uint64) {
	t.messages[id] = endpoint
	t.terms.Add(index.Kept(id))
}

func (t *tracer) followLetter(id uint64) {
	t.letters[id] = true
	t.terms.Add(index.Letter(id))
}

// forgetEnded stops following the dialogs that an entry ended, and the messages that went with them.
func (t *tracer) forgetEnded(raw RawEntry) {
	for _, event := range raw.Events {
		closed := event.GetEndpointClosed()
		if closed == nil {
			continue
		}
		for id, endpoint := range t.messages {
			if endpoint == closed.Endpoint {
				delete(t.messages, id)
				if makesDeadLetters(raw, event.Dialog()) {
					t.followLetter(id)
				}
			}
		}
		// Without its beginning, the root's sides cannot be counted.
		dialog := t.dialogs[event.Dialog()]
		if dialog != nil && dialog.open <= 0 && !dialog.crosses && (t.sawRootStart || event.Dialog() != t.root) {
			delete(t.dialogs, event.Dialog())
		}
	}
}

func makesDeadLetters(raw RawEntry, dialog uint64) bool {
	return slices.ContainsFunc(raw.Events, func(event *events.Event) bool {
		return event.Death() != nil && event.Dialog() == dialog
	})
}

func (t *tracer) consumedDialogs(raw RawEntry) (names []string) {
	for _, event := range raw.Events {
		if event.GetMessageConsumed() != nil && event.Dialog() != 0 {
			names = append(names, t.dialogName(event.Dialog()))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// brokerName is the participant for what no service did.
const brokerName = messages.ReservedPrefix + "broker"

func (t *tracer) step(raw RawEntry, event *events.Event, fact Fact) Step {
	step := Step{
		Point:  raw.point(),
		To:     cmp.Or(fact.Service, raw.Cause.GetName(), brokerName),
		Label:  fact.Text,
		Client: raw.Cause.GetClient(),
		Fact:   fact,
	}
	switch fact.Kind {
	case Queued, Delayed:
		endpoint := events.EndpointID(max(event.GetMessageQueued().GetEndpoint(), event.GetTimerSet().GetEndpoint()))
		if dialog := t.dialogs[event.Dialog()]; dialog != nil && event.Message().Seq >= 0 {
			step.Fact.Peer = cmp.Or(dialog.sides[endpoint.Peer()&1], fact.Peer)
		}
		step.Fact.Peer = cmp.Or(step.Fact.Peer, t.senders[fact.Message])
		t.senders[fact.Message] = step.Fact.Peer
		step.From = cmp.Or(step.Fact.Peer, brokerName)
		if fact.Kind == Queued {
			step.Label = fact.arrow()
		}
	case Redriven:
		for _, earlier := range slices.Backward(t.Steps) {
			if earlier.Fact.Kind == Queued && earlier.Fact.Dialog == fact.Dialog {
				step.To = earlier.To
				break
			}
		}
	case KeySet, KeyExtended, KeyRemoved:
		if fact.Global {
			step.Label += " (global)"
		}
	default:
	}
	return step
}

// add keeps or counts a step, and reports whether to go on.
func (t *tracer) add(step Step, cause *events.Cause) bool {
	t.stepCount++
	if t.stepCount <= t.skipSteps {
		return true
	}
	if len(t.Steps) >= t.maxSteps {
		t.Cut = true
		t.Abandoned = t.Later >= t.lookAhead
		if !t.Abandoned {
			t.Later++
		}
		return !t.Abandoned
	}
	t.Steps = append(t.Steps, step)
	t.sources = append(t.sources, source{cause.GetBroker(), cause.GetPosition()})
	return true
}

func (t *tracer) finish(ctx context.Context, sr *search, until At) error {
	oldest := sr.oldest()
	t.Dialog = t.dialogName(t.root)
	if t.root != 0 && t.stepCount == 0 {
		first, err := sr.firstAfter(ctx, sr.kept.Start())
		if err != nil {
			return err
		}
		if oldest.Position == 0 || first != nil && t.root > first.LastDialog {
			t.absence = messages.NotFound.Errorf("there has been no dialog %s", t.Dialog)
			return nil
		}
	}
	if t.root != 0 && !t.sawRootStart {
		t.TrimmedAt = &oldest
		if err := t.findSides(ctx, sr.History, until); err != nil {
			return err
		}
	}
	if t.root != 0 && t.stepCount+len(t.Sides) == 0 {
		t.absence = &TrimmedError{"all that happened on dialog " + t.Dialog, oldest}
	}
	var open []uint64
	for number, dialog := range t.dialogs {
		if dialog.open > 0 {
			open = append(open, number)
		}
	}
	slices.Sort(open)
	for _, number := range open {
		t.Open = append(t.Open, t.dialogName(number))
	}
	return nil
}

// findSides asks the state, as the entries that opened them have been trimmed.
func (t *tracer) findSides(ctx context.Context, history *History, until At) error {
	moment, err := history.At(ctx, until)
	if err != nil {
		return err
	}
	sides, err := moment.Dialogs(ctx, messages.DialogsQuery{Dialog: events.DialogName(t.root)})
	if err != nil {
		return err
	}
	t.Sides = sides.Endpoints
	t.follow(t.root).open = len(t.Sides)
	return nil
}
