package messages

import "time"

// Missed says what becomes of the ticks of a schedule that fell while no broker ran.
type Missed string

// The choices of missed.
const (
	// MissedOne fires the latest of them.
	MissedOne Missed = "one"
	// MissedAll fires each, in order.
	MissedAll Missed = "all"
	// MissedNone passes over them.
	MissedNone Missed = "none"
)

// Schedule posts a message from [FromSchedule] once for each tick, with the tick's time in [HeaderScheduled].
type Schedule struct {
	// Cron has five fields, from minute to day of the week, or is a word such as @daily.
	Cron string `json:"cron,omitzero"`
	// Zone is the IANA time zone of Cron, by default UTC. A local time that summer time skips or
	// repeats fires once.
	Zone string `json:"zone,omitzero"`
	// Every may stand for Cron. Its ticks are counted from when it was applied.
	Every Duration `json:"every,omitzero"`
	// Missed defaults to [MissedOne].
	Missed Missed `json:"missed,omitzero"`
	// Broker is the one that runs it, in a catalog that several have.
	Broker string `json:"broker,omitzero"`

	// To is a service or a topic. The rest are as for a post.
	To       string `json:"to"`
	Group    string `json:"group,omitzero"`
	Contract string `json:"contract,omitzero"`
	Type     string `json:"type,omitzero"`
	Body
	Headers Headers `json:"headers,omitzero"`
}

// SchedulesQuery lists schedules by name.
type SchedulesQuery struct {
	// Name picks one.
	Name string `json:"name,omitzero"`
	// Ticks is how many of the next ticks to show, by default [DefaultListedTicks].
	Ticks int `json:"ticks,omitzero"`
	Page
}

// Schedules answers [SchedulesQuery].
type Schedules struct {
	Schedules []ScheduleStatus `json:"schedules"`
	Paged
}

// ScheduleStatus is a schedule, without its body and headers, and how it stands.
type ScheduleStatus struct {
	Name string `json:"name"`
	Schedule
	Paused bool `json:"paused,omitzero"`
	// LastTick is the latest that has fired. One fired by hand does not count.
	LastTick time.Time `json:"last_tick,omitzero"`
	// NextTicks is empty while it is paused.
	NextTicks []time.Time `json:"next_ticks"`
}

// ScheduleChoice names the schedule to pause or resume. Ticks that fall while it is paused never fire.
type ScheduleChoice struct {
	Name string `json:"name"`
}

// ScheduleFire posts a schedule's message now, even if it is paused. Its ticks stay as they are.
type ScheduleFire struct {
	Name string `json:"name"`
	// At is the time in [HeaderScheduled], by default now.
	At *time.Time `json:"at,omitzero"`
}
