package replay

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Entry is all that one request changed.
type Entry struct {
	Point
	Cause
	Facts []Fact `json:"facts"`
	// MoreFacts tells that [Query.MaxFacts] has cut them short, and LeftOut by how many.
	MoreFacts bool `json:"more_facts,omitzero"`
	LeftOut   int  `json:"left_out,omitzero"`
	// Reads are the keys that the request looked at.
	Reads []messages.KeyRead `json:"reads,omitzero"`
}

// Cause tells who made an entry.
type Cause struct {
	// Text says it in plain words, such as: orders committed a turn in customer-7.
	Text string `json:"text"`
	// By is the caller's name. It is empty for an operator, and with Verb for the broker itself.
	By     string `json:"by,omitzero"`
	Verb   string `json:"verb,omitzero"`
	Client string `json:"client,omitzero"`
	// Group is the first that the caller's transaction had locked, and Received the ids of the
	// messages that it had been shown.
	Group    string   `json:"group,omitzero"`
	Received []uint64 `json:"received,omitzero"`
	// Schedule is the one that ticked, or was fired by hand.
	Schedule string `json:"schedule,omitzero"`
	// FromBroker is the one that sent it by a route, and FromPosition the entry there that did.
	FromBroker   string `json:"from_broker,omitzero"`
	FromPosition uint64 `json:"from_position,omitzero"`
}

// Kind is what a fact is about.
type Kind string

// The kinds of fact.
const (
	Opened          Kind = "opened"
	Queued          Kind = "queued"
	Delayed         Kind = "delayed"
	DelayEnded      Kind = "delay_ended"
	Consumed        Kind = "consumed"
	Failed          Kind = "failed"
	Resumed         Kind = "resumed"
	Removed         Kind = "removed"
	Closed          Kind = "closed"
	Lingering       Kind = "lingering"
	Moved           Kind = "moved"
	StateSet        Kind = "state_set"
	StateExpired    Kind = "state_expired"
	Recorded        Kind = "recorded"
	RecordsDropped  Kind = "records_dropped"
	TimerSet        Kind = "timer_set"
	TimerCancelled  Kind = "timer_cancelled"
	TimerFired      Kind = "timer_fired"
	KeySet          Kind = "key_set"
	KeyExtended     Kind = "key_extended"
	KeyRemoved      Kind = "key_removed"
	KeyExpired      Kind = "key_expired"
	DeadLettered    Kind = "dead_lettered"
	Redriven        Kind = "redriven"
	DeadDeleted     Kind = "dead_deleted"
	PublishQueued   Kind = "publish_queued"
	Published       Kind = "published"
	SourceAdvanced  Kind = "source_advanced"
	CatalogChanged  Kind = "catalog_changed"
	ScheduleSet     Kind = "schedule_set"
	ScheduleRemoved Kind = "schedule_removed"
	QueuePaused     Kind = "queue_paused"
	QueueResumed    Kind = "queue_resumed"
	Restored        Kind = "restored"
	ClockSetBack    Kind = "clock_set_back"
	// Unknown is a fact that a newer Parley wrote.
	Unknown Kind = "unknown"
)

// Fact is one change. Which fields are set depends on its kind.
type Fact struct {
	Kind Kind `json:"kind"`
	// Position is that of its entry.
	Position uint64 `json:"-"`
	// Text says it in plain words, with long values cut. It leaves out [Fact.Place].
	Text string `json:"text"`
	// Service and Group are where it happened. For a key, Service is the scope, or empty if Global.
	Service string `json:"service,omitzero"`
	Group   string `json:"group,omitzero"`
	Dialog  string `json:"dialog,omitzero"`
	// Peer is the other side of a dialog that was opened, or the sender of a message if the entry tells.
	Peer string `json:"peer,omitzero"`
	// PeerBroker is set if that is on another broker.
	PeerBroker string `json:"peer_broker,omitzero"`
	// Timer is the name of a group's timer.
	Timer string `json:"timer,omitzero"`
	// Step is the name of the durable function's step that a record tells of.
	Step string `json:"step,omitzero"`
	// Topic is the one through which a post came.
	Topic    string `json:"topic,omitzero"`
	Schedule string `json:"schedule,omitzero"`
	// Paused tells that the schedule is.
	Paused bool `json:"paused,omitzero"`
	// Forced tells that a side was closed because nobody had ended it, or its group was removed.
	Forced bool `json:"forced,omitzero"`

	// Message is a message's id, which is also that of its dead letter.
	Message uint64 `json:"message,omitzero"`
	Type    string `json:"type,omitzero"`
	Subject string `json:"subject,omitzero"`
	messages.Body
	Headers    messages.Headers `json:"headers,omitzero"`
	BestEffort bool             `json:"best_effort,omitzero"`

	Key    string `json:"key,omitzero"`
	Global bool   `json:"global,omitzero"`
	// Value is that of a key, a record or a group's state. It is absent if Secret, or if the state was cleared.
	Value  messages.JSON `json:"value,omitzero"`
	Secret bool          `json:"secret,omitzero"`

	Attempts int    `json:"attempts,omitzero"`
	Reason   string `json:"reason,omitzero"`
	Parked   bool   `json:"parked,omitzero"`
	// Due is when a timer fires, a delay ends, a retry may start, a schedule next ticks, a lingering side
	// goes, or a key, state or dialog expires.
	Due time.Time `json:"due,omitzero"`
	// AtMoment tells that a timer or post was asked for at that time, which stays when the clock is set back.
	AtMoment bool `json:"at_moment,omitzero"`
}

// Place names where a fact happened, such as: orders customer-7.
func (f *Fact) Place() string {
	switch {
	case f.Global:
		return "global"
	case f.Service == "":
		return "broker"
	case f.Group == "":
		return quoteName(f.Service)
	default:
		return quoteName(f.Service) + " " + quoteName(f.Group)
	}
}

// describe puts an entry into words, with the facts of the events that keep accepts. It also returns
// the event of each fact.
func (sr *search) describe(
	ctx context.Context, raw RawEntry, keep func(*events.Event) bool,
) (Entry, []*events.Event, error) {
	entry := Entry{Point: raw.point(), Cause: describeCause(raw.Entry)}
	// A turn that reads a key and then writes it has looked twice.
	seen := map[messages.KeyRead]bool{}
	for _, read := range raw.Cause.GetReads() {
		found := messages.KeyRead{Key: read.Key, Global: read.Global, Version: read.Version}
		if !seen[found] {
			seen[found] = true
			entry.Reads = append(entry.Reads, found)
		}
	}
	describer, err := sr.describer(ctx, raw)
	if err != nil {
		return entry, nil, err
	}
	var described []*events.Event
	for _, event := range raw.Events {
		if keep(event) {
			if fact := describer.fact(event); fact.Kind != "" {
				entry.Facts = append(entry.Facts, fact)
				described = append(described, event)
			}
		}
	}
	return entry, described, nil
}

func (s RawEntry) point() Point { return Point{s.Position, events.Time(s.Time)} }

// describer returns the describer of an entry. It looks for later secrets only if the entry sets a key.
func (sr *search) describer(ctx context.Context, raw RawEntry) (t describer, err error) {
	t.RawEntry = raw
	t.broker = sr.core.Name
	if slices.ContainsFunc(raw.Events, func(event *events.Event) bool { return event.GetKeySet() != nil }) {
		t.mask, err = sr.mask(ctx, raw.Position)
	}
	return t, err
}

func describeCause(entry *events.Entry) Cause {
	raw := entry.GetCause()
	cause := Cause{
		By:       raw.GetName(),
		Verb:     raw.GetVerb(),
		Client:   raw.GetClient(),
		Group:    raw.GetGroup(),
		Received: raw.GetReceived(),
	}
	who := quoteName(cause.By)
	var where string
	if cause.Group != "" {
		where = " in " + quoteName(cause.Group)
	}
	switch verb := messages.Verb(cause.Verb); {
	case raw == nil:
		cause.Text = "the broker acted on its own"
	case verb == messages.VerbRoute:
		cause.FromBroker = raw.Broker
		cause.FromPosition = raw.Position
		cause.Text = describeRouting(raw)
		return cause
	case cause.By == "":
		cause.Text = "an operator ran " + cause.Verb
	case verb == messages.VerbCommit && where != "":
		cause.Text = who + " committed a turn" + where
	case verb == messages.VerbCall && len(cause.Received) > 0:
		// The entry does not hold the message that ended it.
		cause.Text = "a call was answered, failed or timed out"
	case verb == messages.VerbCall:
		cause.Text = "a caller called " + calledService(entry)
	case cause.By == messages.FromSchedule:
		cause.Schedule = cause.Client
		cause.Text = describeTick(entry)
		return cause
	case verb == messages.VerbSource:
		cause.Text = "source " + quoteName(cause.Client) + " read its stream"
		return cause
	default:
		texts := map[messages.Verb]string{
			messages.VerbCommit:   who + " committed",
			messages.VerbRollback: who + " rolled back",
			messages.VerbLapse:    who + " let its lock lapse",
			messages.VerbState:    who + " ran a state command",
			messages.VerbPost:     "a post came in",
			messages.VerbSink:     "a sink published",
		}
		cause.Text = cmp.Or(texts[verb], who+" ran "+cause.Verb) + where
	}
	if cause.Client != "" {
		cause.Text += " (client " + quoteName(cause.Client) + ")"
	}
	return cause
}

func calledService(entry *events.Entry) string {
	for _, event := range entry.Events {
		if opened := event.GetEndpointOpened(); opened != nil && event.Name == messages.FromCall {
			return quoteName(opened.Peer)
		}
	}
	return "a service"
}
