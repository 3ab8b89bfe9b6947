package replay

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/messages/runs"
)

const (
	// previewBytes is where a body, value or reason is cut in a text.
	previewBytes = 120
	// Masked stands in texts for a secret value.
	Masked = "(secret)"
)

var simpleName = regexp.MustCompile(`^[\pL\pN_./:@~+-]+$`)

// quoteName quotes a name unless it cannot be mistaken for the words around it.
func quoteName(name string) string {
	if len(name) <= messages.MaxNameBytes && simpleName.MatchString(name) {
		return name
	}
	return messages.Quote(name)
}

func preview(content []byte) string {
	return messages.Clip(string(content[:min(len(content), 2*previewBytes)]), previewBytes)
}

// describer puts the events of one entry into words.
type describer struct {
	RawEntry
	mask Mask
	// broker is the one whose entry it is. dialogName, if set, names its dialogs; by default they get local ids.
	broker     string
	dialogName func(uint64) string
}

// fact returns the fact of an event. It has no kind if the event is bookkeeping, or if another event of the entry
// tells the same better.
func (t describer) fact(event *events.Event) Fact {
	f := Fact{Position: t.Position}
	f.Service, f.Group = event.Place()
	if event.Dialog() != 0 {
		f.Dialog = events.DialogName(event.Dialog())
		if t.dialogName != nil {
			f.Dialog = t.dialogName(event.Dialog())
		}
		f.Topic = t.topicOf(event.Dialog())
	}
	switch {
	case event.Fact == nil:
		f.setText(Unknown, "something that needs a newer Parley to be read")
	case isAboutRoute(event):
		t.aboutRoute(&f, event)
	case event.Group != "":
		t.aboutGroup(&f, event)
	case event.Death() != nil:
		t.deadLettered(&f, event)
	case event.Key() != "":
		t.aboutKey(&f, event)
	default:
		t.aboutBroker(&f, event)
	}
	return f
}

func (f *Fact) setText(kind Kind, format string, args ...any) {
	f.Kind = kind
	f.Text = fmt.Sprintf(format, args...)
}

func (t describer) aboutGroup(f *Fact, event *events.Event) {
	switch fact := event.Fact.(type) {
	case *events.Event_EndpointOpened:
		f.opened(fact.EndpointOpened)
		f.crossed(fact.EndpointOpened)
	case *events.Event_MessageQueued:
		if message := fact.MessageQueued.Message; message.Type != messages.TypeTimer {
			if message.Seq >= 0 {
				f.Peer = t.Cause.GetName()
			}
			f.carry(message, t.Body(fact.MessageQueued.Body))
			f.setText(Queued, "got %s", f.arrow())
		} else {
			f.Message = message.Id
			f.Type = message.Type
			f.Timer = fact.MessageQueued.Timer
			f.setText(TimerFired, "%s fired, as message %d", f.timer(), f.Message)
		}
	case *events.Event_MessageConsumed:
		f.setText(Consumed, "consumed %s", f.refer(fact.MessageConsumed))
	case *events.Event_MessageRemoved:
		f.setText(Removed, "dropped %s unconsumed", f.refer(fact.MessageRemoved))
	case *events.Event_MessageFailed:
		f.failed(fact.MessageFailed)
	case *events.Event_MessageResumed:
		f.setText(Resumed, "may try %s again", f.refer(fact.MessageResumed.Message))
	case *events.Event_EndpointClosed:
		if how := closings[fact.EndpointClosed.How]; how != "" {
			f.setText(Closed, how, f.Dialog)
		}
		f.Forced = fact.EndpointClosed.How == events.Closing_CLOSING_REMOVED ||
			fact.EndpointClosed.How == events.Closing_CLOSING_OUTLIVED
	case *events.Event_EndpointHalted:
		f.lingering(fact.EndpointHalted)
	case *events.Event_EndpointJoined:
		f.setText(Moved, "moved %s into %s", f.Dialog, quoteName(f.Group))
	case *events.Event_StateSet:
		t.stateSet(f, fact.StateSet)
	case *events.Event_RecordAppended:
		t.recorded(f, fact.RecordAppended)
	case *events.Event_RecordsDropped:
		f.recordsDropped(fact.RecordsDropped)
	case *events.Event_TimerSet:
		t.timerSet(f, fact.TimerSet)
	case *events.Event_TimerCancelled:
		f.Timer = fact.TimerCancelled.Timer
		f.setText(TimerCancelled, "cancelled %s", f.timer())
	case *events.Event_DelayEnded:
		f.Message = fact.DelayEnded.Id
		f.setText(DelayEnded, "got the delayed post on %s, as message %d", f.Dialog, f.Message)
	}
}

func (t describer) stateSet(f *Fact, set *events.StateSet) {
	f.Value = t.Body(set.Body)
	f.Due = events.Time(set.ExpiresAt)
	run, isRun := runs.ParseState(f.Value)
	switch {
	case isRun:
		f.setText(StateSet, "is a run that %s", describeRunState(&run))
	case set.Expired:
		f.setText(StateExpired, "lost its state, whose TTL had run out")
	case f.Value == nil:
		f.setText(StateSet, "cleared its state")
	default:
		f.setText(StateSet, "set its state to %s", f.valueUntil())
	}
}

func (t describer) timerSet(f *Fact, set *events.TimerSet) {
	f.Timer = set.Timer
	f.Due = events.Time(firesAt(set))
	f.AtMoment = set.NotBefore != 0
	if set.Message == nil {
		f.setText(TimerSet, "set %s for %s", f.timer(), f.dueTime())
		return
	}
	f.Peer = t.Cause.GetName()
	content := f.carry(set.Message, t.Body(set.Body))
	f.setText(Delayed, "will get a post on %s%s at %s: %s", f.Dialog, f.throughTopic(), f.dueTime(), content)
}

// firesAt allows for a clock that was set back. That moves DueAt too, but a timer for a fixed time keeps its time.
func firesAt(set *events.TimerSet) int64 { return max(set.DueAt, set.NotBefore) }

func (f *Fact) dueTime() string {
	if f.AtMoment {
		return formatTime(f.Due) + " (a fixed time)"
	}
	return formatTime(f.Due)
}

// lingering leaves out the side of a call, which the broker ends at once.
func (f *Fact) lingering(halted *events.EndpointHalted) {
	if halted.GoneAt != 0 && f.Service != messages.FromCall {
		f.Due = events.Time(halted.GoneAt)
		f.setText(Lingering, "has until %s to end its side of %s", formatTime(f.Due), f.Dialog)
	}
}

// closings has the words for each way to close a side. A post's has none, since it goes with its message.
var closings = map[events.Closing]string{
	events.Closing_CLOSING_ENDED:            "ended its side of %s",
	events.Closing_CLOSING_ENDED_WITH_ERROR: "ended its side of %s with an error",
	events.Closing_CLOSING_CLEANED_UP:       "cleaned up its side of %s, telling nobody",
	events.Closing_CLOSING_SERVICE_DROPPED:  "lost its side of %s, as the service was dropped",
	events.Closing_CLOSING_ABANDONED:        "had its side of %s ended by the broker",
	events.Closing_CLOSING_REMOVED:          "lost its side of %s, as the group was removed",
	events.Closing_CLOSING_OUTLIVED:         "lost its side of %s, which it had not ended long after its lifetime",
}

func (f *Fact) opened(endpoint *events.Endpoint) {
	f.Peer = endpoint.Peer
	f.Due = events.Time(endpoint.ExpiresAt)
	switch {
	case endpoint.OneWay:
		f.setText(Opened, "was posted %s by %s%s", f.Dialog, quoteName(f.Peer), f.throughTopic())
	case endpoint.Side().Role() == messages.Target:
		f.setText(Opened, "joined %s with %s", f.Dialog, quoteName(f.Peer))
	default:
		f.setText(Opened, "began %s with %s", f.Dialog, quoteName(f.Peer))
		// A call's label is only where the broker keeps its reply subject.
		if endpoint.Label != "" && f.Service != messages.FromCall {
			f.Text += ", labelled " + quoteName(endpoint.Label)
		}
		if !f.Due.IsZero() {
			f.Text += ", to last until " + formatTime(f.Due)
		}
	}
}

func (f *Fact) failed(failed *events.MessageFailure) {
	failure := failed.Failure
	f.Attempts = int(failure.Attempts)
	f.Reason = failure.Reason
	f.Parked = failure.Parked
	f.Due = events.Time(failure.RetryAt)
	if f.Attempts == 0 {
		f.setText(Failed, "is parked at %s: %s", f.refer(failed.Message), headline(f.Reason))
		return
	}
	outcome := ""
	if f.Parked {
		outcome = ", and is parked"
	}
	f.setText(Failed, "failed attempt %d at %s%s: %s", f.Attempts, f.refer(failed.Message), outcome, headline(f.Reason))
}

// refer copies a reference to a message into the fact, and returns the words for that message.
func (f *Fact) refer(ref *events.MessageRef) string {
	f.Message = ref.Id
	f.Timer = ref.Timer
	if f.Timer != "" {
		return fmt.Sprintf("message %d of %s", ref.Id, f.timer())
	}
	return fmt.Sprintf("message %d on %s", ref.Id, f.Dialog)
}

func (f *Fact) timer() string {
	if f.Timer != "" {
		return "timer " + quoteName(f.Timer)
	}
	return "the timer of " + f.Dialog
}

// carry copies a message into the fact, and returns its [Fact.Content].
func (f *Fact) carry(message *events.Message, body []byte) string {
	f.Message = message.Id
	f.Type = message.Type
	f.Subject = message.Subject
	f.Headers = message.Headers
	f.Body = message.Form.Body(body)
	f.BestEffort = message.BestEffort
	return f.Content()
}

// arrow returns the words for a message that has arrived.
func (f *Fact) arrow() string {
	return fmt.Sprintf("message %d on %s%s: %s", f.Message, f.Dialog, f.throughTopic(), f.Content())
}

// Content is the type of a fact's message, and the start of its body.
func (f *Fact) Content() string {
	name := quoteName(f.Type)
	if f.Type == "" {
		name = quoteName(f.Subject)
	}
	if f.BestEffort {
		name += " (best effort)"
	}
	switch {
	case f.JSON != nil:
		return name + " " + preview(f.JSON)
	case f.Body.Text != nil:
		return name + " " + strconv.Quote(preview(f.Bytes()))
	case f.Binary != nil:
		return fmt.Sprintf("%s (%d bytes)", name, len(f.Binary))
	default:
		return name
	}
}

func (t describer) aboutKey(f *Fact, event *events.Event) {
	f.Key = event.Key()
	f.Global = event.Name == ""
	set := event.GetKeySet()
	switch {
	case event.GetKeyRemoved().GetExpired():
		f.setText(KeyExpired, "key %s expired", quoteName(f.Key))
	case event.GetKeyExtended() != nil:
		f.extended(event.GetKeyExtended())
	case set == nil:
		f.setText(KeyRemoved, "removed key %s", quoteName(f.Key))
	default:
		f.Secret = set.Secret || t.mask.Hides(event.Name, f.Key, set.Version)
		if !f.Secret {
			f.Value = t.Body(set.Body)
		}
		f.Due = events.Time(set.ExpiresAt)
		f.setText(KeySet, "set key %s to %s", quoteName(f.Key), f.valueUntil())
	}
}

func (f *Fact) extended(extended *events.KeyExtended) {
	f.Secret = extended.Secret
	f.Due = events.Time(extended.ExpiresAt)
	if f.Due.IsZero() {
		f.setText(KeyExtended, "let key %s last for good", quoteName(f.Key))
	} else {
		f.setText(KeyExtended, "let key %s last until %s", quoteName(f.Key), formatTime(f.Due))
	}
}

// deadLettered tells of dead letters: the one whose message an event has, or else those from an endpoint.
func (t describer) deadLettered(f *Fact, event *events.Event) {
	death := event.Death()
	what := "what waited on " + f.Dialog
	f.Peer = death.From
	f.Reason = death.Reason
	if message := event.Message(); message != nil {
		what = fmt.Sprintf("message %d, %s,", message.Id, f.carry(message, t.Body(*event.BodyField())))
	}
	became := "became a dead letter"
	if count := event.GetUnreadSetAside().GetCount(); count > 1 {
		became = fmt.Sprintf("became %d dead letters", count)
	}
	f.setText(DeadLettered, "%s %s (%s): %s", what, became, death.Cause, headline(f.Reason))
}

// valueUntil gives the value of a key or state, and when it expires.
func (f *Fact) valueUntil() string {
	text := preview(f.Value)
	if f.Secret {
		text = Masked
	}
	if !f.Due.IsZero() {
		text += ", until " + formatTime(f.Due)
	}
	return text
}

func (t describer) aboutBroker(f *Fact, event *events.Event) {
	switch fact := event.Fact.(type) {
	case *events.Event_DeadLetterRemoved:
		f.Message = fact.DeadLetterRemoved.Id
		if f.Dialog == "" {
			f.setText(DeadDeleted, "deleted dead letter %d", f.Message)
		} else {
			f.setText(Redriven, "redrove dead letter %d on %s", f.Message, f.Dialog)
		}
	case *events.Event_PublishQueued:
		queued := fact.PublishQueued
		content := f.carry(queued.Message, t.Body(queued.Body))
		f.setText(PublishQueued, "will publish message %d: %s", queued.Message.Id, content)
	case *events.Event_PublishesRemoved:
		if removed := fact.PublishesRemoved; !removed.Skipped {
			f.Message = removed.Through
			f.Subject = removed.Sink
			f.setText(Published, "published to %s, up to message %d", quoteName(f.Subject), f.Message)
		}
	case *events.Event_SourceAdvanced:
		cursor := fact.SourceAdvanced
		f.setText(SourceAdvanced, "source %s reached message %d of stream %s",
			quoteName(cursor.Source), cursor.Sequence, quoteName(cursor.Stream))
	case *events.Event_CatalogChanged:
		f.Value = fact.CatalogChanged.Json
		f.setText(CatalogChanged, "changed the catalog")
	case *events.Event_ScheduleSet:
		f.scheduleSet(fact.ScheduleSet)
	case *events.Event_ScheduleRemoved:
		f.Schedule = fact.ScheduleRemoved.Schedule
		f.setText(ScheduleRemoved, "dropped schedule %s", quoteName(f.Schedule))
	case *events.Event_QueuePaused:
		f.Reason = fact.QueuePaused.Reason
		f.setText(QueuePaused, "was paused%s", because(f.Reason))
	case *events.Event_QueueResumed:
		f.setText(QueueResumed, "was resumed")
	case *events.Event_ClockSetBack:
		was := events.Time(t.ClockBefore())
		f.setText(ClockSetBack, "set its clock back from %s, and its deadlines with it", formatTime(was))
	case *events.Event_Restored:
		f.setText(Restored, "went on from a %s", fact.Restored.From)
	}
}

func because(reason string) string {
	if reason == "" {
		return ""
	}
	return ": " + headline(reason)
}

func headline(reason string) string {
	first, _ := messages.SplitReason(reason)
	return messages.Clip(first, previewBytes)
}
