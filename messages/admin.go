package messages

import "time"

// Verbs of the admin subjects, each with its request and reply. Any may be answered by a [Refusal].
const (
	VerbApply          Verb = "apply"           // [Apply], [CatalogChanges]
	VerbDrop           Verb = "drop"            // [Drop], [CatalogChanges]
	VerbCatalog        Verb = "catalog"         // [CatalogQuery], [Catalog]
	VerbStatus         Verb = "status"          // [StatusQuery], [Status]
	VerbGroups         Verb = "groups"          // [GroupsQuery], [Groups]
	VerbStates         Verb = "group.states"    // [StatesQuery], [GroupStates]
	VerbDialogs        Verb = "dialogs"         // [DialogsQuery], [Dialogs]
	VerbPeek           Verb = "peek"            // [PeekQuery], [Peeked]
	VerbPause          Verb = "pause"           // [Pause], [Affected]
	VerbResume         Verb = "resume"          // [Resume], [Affected]
	VerbUnlock         Verb = "unlock"          // [Unlock], [Affected]
	VerbSkip           Verb = "skip"            // [Skip], [Affected]
	VerbEnd            Verb = "end"             // [EndDialogs], [Affected]
	VerbRemove         Verb = "remove"          // [RemoveGroups], [Affected]
	VerbSchedules      Verb = "schedules"       // [SchedulesQuery], [Schedules]
	VerbSchedulePause  Verb = "schedule.pause"  // [ScheduleChoice], [Affected]
	VerbScheduleResume Verb = "schedule.resume" // [ScheduleChoice], [Affected]
	VerbScheduleFire   Verb = "schedule.fire"   // [ScheduleFire], [Affected]
	VerbDeadList       Verb = "dead.list"       // [DeadQuery], [DeadLetters]
	VerbDeadShow       Verb = "dead.show"       // [DeadShow], [DeadLetter]
	VerbDeadRedrive    Verb = "dead.redrive"    // [DeadRedrive], [Affected]
	VerbDeadDelete     Verb = "dead.delete"     // [DeadDelete], [Affected]
	VerbHandover       Verb = "handover"        // [Handover], [HandedOver]
	VerbTrim           Verb = "trim"            // [Trim], [Trimmed]
	VerbClockAdvance   Verb = "clock.advance"   // [ClockAdvance], [ClockReading]
	VerbClockReset     Verb = "clock.reset"     // [ClockReset], [ClockReading]
	VerbStateList      Verb = "state.list"      // [KeysQuery], [Keys]
)

// Refusal is the reply to any request that was refused.
type Refusal struct {
	Error *Error `json:"error,omitzero"`
}

// Page asks for part of a listing. A page may be short, or empty, and still have a next.
type Page struct {
	// Limit defaults to [DefaultPage].
	Limit int `json:"limit,omitzero"`
	// After is the Next of the page before.
	After string `json:"after,omitzero"`
}

// Continue asks for the page that follows.
func (p *Page) Continue(after string) { p.After = after }

// Listing is one page of a listing.
type Listing interface {
	NextPage() string
}

// NextPage returns Next.
func (p *Paged) NextPage() string { return p.Next }

// Paged is part of every listing.
type Paged struct {
	// Next is absent on the last page.
	Next string `json:"next,omitzero"`
	// Away names the brokers of a spread service that did not answer a client. Their rows come on the last pages.
	Away []string `json:"away,omitzero"`
}

// CatalogQuery asks for the catalog, with its defaults filled in.
type CatalogQuery struct{}

// Pause stops deliveries from a service's queue. It still takes messages in.
type Pause struct {
	Service string `json:"service"`
	Reason  string `json:"reason,omitzero"`
}

// GroupFilter picks groups of one service for an operator's command.
type GroupFilter struct {
	Service string `json:"service"`
	// Group picks one group. All, Prefix, Reason and Status pick many.
	Group  string `json:"group,omitzero"`
	All    bool   `json:"all,omitzero"`
	Prefix string `json:"prefix,omitzero"`
	// Reason is text that the last failure of the group's first message contains.
	Reason string `json:"reason,omitzero"`
	// Status picks groups that have it. [Resume] and [Skip] take parked, their default, or retrying.
	Status GroupStatus `json:"status,omitzero"`
	// DryRun only reports what would be affected.
	DryRun bool `json:"dry_run,omitzero"`
}

// Resume gives parked groups a new round of attempts, in the order in which they failed. With
// only Service, it resumes that service's paused queue. One named group may also be retrying.
type Resume struct{ GroupFilter }

// Unlock ends the transactions that hold groups, without counting an attempt.
type Unlock struct {
	GroupFilter
	// Client is text that the holder's Parley-Client header contains.
	Client string `json:"client,omitzero"`
}

// Skip makes the first message of parked groups a dead letter, so that the rest flow. One named
// group may also be retrying or ready.
type Skip struct {
	GroupFilter
	// Message, with Group or Sink, is the id of the message to skip. If another has become the first, the
	// request is refused as a [Conflict].
	Message string `json:"message,omitzero"`
	// Sink, in place of Service, skips the first message that waits under a sink or, with All, each.
	Sink string `json:"sink,omitzero"`
	// Route, with All, gives up on the broker with this name: what waits for it becomes dead letters, and
	// the dialogs with it fail.
	Route string `json:"route,omitzero"`
	// With Limit it looks at no more groups than that, and its answer tells where to go on.
	Page
}

// Affected answers an operator's command.
type Affected struct {
	Position uint64 `json:"position,omitzero"`
	// Count is how many queues, groups, dialogs or dead letters it changed, or in a dry run would change.
	Count int `json:"count"`
	// Sample names the first of them, at most [DefaultPage].
	Sample []string `json:"sample,omitzero"`
	// Locked counts those that it passed over because a transaction held their group.
	Locked int `json:"locked,omitzero"`
	// Unread is how many of the dialogs in Count had a message waiting, other than the peer's end.
	Unread int `json:"unread,omitzero"`
	// Paged has a next if the command stopped at its limit.
	Paged
}

// Handover asks the leader to let a standby lead. Open transactions roll back, and count no attempt.
type Handover struct {
	// To names the node; by default the one with the least lag.
	To string `json:"to,omitzero"`
}

// HandedOver answers [Handover] once the new leader takes requests.
type HandedOver struct {
	From  string `json:"from"`
	To    string `json:"to"`
	Epoch uint64 `json:"epoch"`
}

// ClockAdvance moves the clock of a broker whose clock stands still, such as a fork. Any other refuses it.
type ClockAdvance struct {
	By Duration `json:"by"`
}

// ClockReset sets the broker's time to its host's, at once. If that is earlier, every deadline keeps
// the time that it had left. If it is later, what has fallen due takes effect.
type ClockReset struct{}

// ClockReading answers [ClockReset], and [ClockAdvance] once all that fell due has taken effect.
type ClockReading struct {
	Now time.Time `json:"now"`
	// Was is the broker's time before a reset.
	Was time.Time `json:"was,omitzero"`
}
