package messages

import "time"

// Limits on what a request may hold.
const (
	// EmbeddedMaxPayloadBytes is max_payload of the embedded NATS server.
	EmbeddedMaxPayloadBytes = 8 << 20
	// MaxNameBytes bounds the names of services, contracts, message types and sources.
	MaxNameBytes = 256
	// MaxIDBytes bounds keys, group names, handles, labels, timer names and request ids.
	MaxIDBytes = 1024
	// MaxHeaderBytes bounds the headers of one message, as JSON.
	MaxHeaderBytes = 32 << 10
	// MaxTraceParentBytes and MaxTraceStateBytes bound what the broker keeps of a trace context, for a
	// timer or a dialog. It leaves out a header that is longer, as W3C Trace Context allows.
	MaxTraceParentBytes = 128
	MaxTraceStateBytes  = 512
	// MaxRollbackReads is how many keys a rollback may name as read.
	MaxRollbackReads = 100
	// MaxReasonBytes is where the reason of a rollback is cut.
	MaxReasonBytes = 4096
	// MaxOps bounds the operations of a request, counting each handle of a multicast send, and
	// the requests of a batch.
	MaxOps = 10_000
	// BatchReplyBytes is kept in a batch's reply for each request, so that all can be answered.
	BatchReplyBytes = 160
	// MaxDepth bounds the nesting of a JSON body, value or state.
	MaxDepth = 1000
	// MaxIntegerDigits bounds the numbers that Increment works on.
	MaxIntegerDigits = 256
	// MaxSchemaDigits bounds the digits and the exponent of a number that meets a JSON Schema.
	MaxSchemaDigits = 1000
	// MaxSubschemas bounds the objects and booleans in a JSON Schema, which compiles in quadratic time.
	MaxSubschemas = 5000
	// MaxSchemaSteps bounds how often a subschema is applied to a value in the checks of all the
	// bodies of a commit.
	MaxSchemaSteps = 2_000_000
	// BaseSchemaSteps is what any body is allowed, so that a small one is cheap even under a costly schema.
	BaseSchemaSteps = 100_000
	// SchemaStepsPerByte is what each of its bytes adds to that.
	SchemaStepsPerByte = 100
	// MaxPatternTime bounds the processor time that schemas' patterns take on all the bodies of a commit.
	MaxPatternTime = 4 * time.Second
	// BasePatternTime is what they may take on any body.
	BasePatternTime = 100 * time.Millisecond
	// PatternTimePerByte is what each of its bytes adds to that.
	PatternTimePerByte = 2 * time.Microsecond
	// MaxBacktrackingPatternBytes bounds a pattern that needs backtracking, such as one with a lookahead.
	MaxBacktrackingPatternBytes = 16 << 10
	// MaxBacktrackingBytes bounds the stack of one match of such a pattern.
	MaxBacktrackingBytes = 128 << 20
	// MaxNotes is where the notes in the answer to an apply are cut.
	MaxNotes = 100
	// MaxDuration bounds every duration but Never.
	MaxDuration = Duration(100 * 365 * day)
)

// Defaults and limits of receiving.
const (
	// MaxWait bounds how long a receive waits.
	MaxWait = Duration(time.Minute)
	// DefaultLock is how long a transaction holds its groups unless it is renewed.
	DefaultLock = Duration(30 * time.Second)
	// MaxLock bounds one grant or renewal of a lock.
	MaxLock = Duration(day)
	// MaxGroupsPerReceive is where a receive stops locking groups.
	MaxGroupsPerReceive = 10_000
	// MaxHeld bounds the messages, and the receives, of one transaction.
	MaxHeld = 10_000
	// MaxListedEndpoints is where the endpoints of a delivery are cut.
	MaxListedEndpoints = 1000
)

// Defaults and limits of calls and activation.
const (
	// DefaultCallTimeout is the lifetime of a call.
	DefaultCallTimeout = Duration(30 * time.Second)
	// MaxCallRepeats bounds the repeats of one call that wait for its answer.
	MaxCallRepeats = 64
	// MaxRunCallers bounds the dialogs that await the result of one run of a durable function.
	MaxRunCallers = 1000
	// MaxRunProgressBytes bounds the progress in its state.
	MaxRunProgressBytes = 32 << 10
	// MaxExportedRecordBytes bounds the records that an exported turn repeats, as does [MaxPage] their number.
	MaxExportedRecordBytes = 4 << 20
	// ActivationInterval is the time between two announcements of work that nobody takes.
	ActivationInterval = time.Second
)

// Defaults and limits of the catalog.
const (
	// DefaultMaxAttempts is how often a message may fail before on_poison applies.
	DefaultMaxAttempts = 20
	// DefaultRetryDelay is the wait after a first failure.
	DefaultRetryDelay = Duration(100 * time.Millisecond)
	// MaxRetryDelay is where the doubling of the retry delay stops.
	MaxRetryDelay = Duration(time.Minute)
	// DefaultMinTTL is the shortest TTL of a key.
	DefaultMinTTL = Duration(time.Minute)
	// DefaultMaxTTL is the longest TTL of a key.
	DefaultMaxTTL = Duration(30 * day)
	// MaxRelays bounds the sources, and the sinks.
	MaxRelays = 256
	// MaxBrokers bounds those of a service.
	MaxBrokers = 256
	// MaxSubscribers bounds those of a topic.
	MaxSubscribers = 256
	// MaxIndexes bounds those of a service.
	MaxIndexes = 16
	// MaxDeliveryLimits bounds those of a service.
	MaxDeliveryLimits = 8
	// MaxRateCount bounds the messages of a rate, since the time of each is kept.
	MaxRateCount = 100_000
	// MaxRateSpan bounds the span of a rate, since a new leader must wait it out.
	MaxRateSpan = Duration(time.Hour)
	// MinEvery is the shortest time between the ticks of a schedule.
	MinEvery = Duration(time.Second)
	// DefaultListedTicks is how many of a schedule's next ticks are shown.
	DefaultListedTicks = 3
	// MaxListedTicks bounds that.
	MaxListedTicks = 100
	// Linger is how long a side stays after its dialog's lifetime has run out, if nobody ends it.
	Linger = Duration(7 * day)
	// MinPriority is the priority served last.
	MinPriority = 1
	// DefaultPriority is that of an endpoint that no rule matches.
	DefaultPriority = 5
	// MaxPriority is the priority served first.
	MaxPriority = 10
)

// Bounds on what passes between brokers.
const (
	// MaxLinks bounds the other brokers that one takes up with at their request.
	MaxLinks = 10_000
	// MaxRouteBatch bounds the items of a packet.
	MaxRouteBatch = 1024
	// MaxRouteBatchBytes is the size at which a packet takes no further item.
	MaxRouteBatchBytes = 256 << 10
	// MaxRouteWindowBytes is how much one route has in flight when it sends no further packet.
	MaxRouteWindowBytes = 8 << 20
)

// Defaults and limits of memory and disk.
const (
	// DefaultHistory is how far back the journal is kept.
	DefaultHistory = Duration(7 * day)
	// DefaultHistoryBytes is the room that the journal and the snapshots may take for that, without
	// the two snapshots that must stay.
	DefaultHistoryBytes = 4 << 30
	// DefaultMinFreeBytes is the free disk, beyond what is reserved for the state, below which new work is refused.
	DefaultMinFreeBytes = 1 << 30
	// DefaultMemoryShare is the part of the machine's memory, one in so many, for caches and buffers.
	DefaultMemoryShare = 4
	// MemoryGraceShare has no effect.
	//
	// Deprecated: memory no longer bounds the state.
	MemoryGraceShare = 4
	// SnapshotWeight is how much work at a rebuild, in bytes plus EventWeight for each event, calls
	// for a snapshot. The records must also outweigh the state, as docs/storage.md tells.
	SnapshotWeight = 96 << 20
	// EventWeight is about as many bytes as take the time of one event to replay.
	EventWeight = 128
	// TrimHold is how long one read of a backup keeps history from being trimmed.
	TrimHold = 10 * time.Second
	// MaxTrimTime bounds the admin verb trim.
	MaxTrimTime = time.Hour
	// MaxSideRequests bounds the operators' requests that run beside the broker at once.
	MaxSideRequests = 16
)

// How far the host's clock is trusted.
const (
	// ClockTolerance is the largest step of the host's clock that is believed at once.
	ClockTolerance = 5 * time.Second
	// ClockPatience is how long a larger one must last.
	ClockPatience = 5 * time.Minute
	// PlausibleDowntime is the longest time since the broker last ran that a start believes at once.
	PlausibleDowntime = 90 * day
)

// Bounds on the broker's own work.
const (
	// IDWindow is how long the reply to a request with an id is remembered, unless its service asks for longer.
	IDWindow = 10 * time.Minute
	// MaxAdmitted bounds the requests that have been taken in and not yet run.
	MaxAdmitted = 16_384
	// MaxAdmittedBytes bounds their size, however much memory the broker is given.
	MaxAdmittedBytes = 256 << 20
	// MaxUnstoredBytes bounds the entries and replies that wait for the journal, in the same way.
	MaxUnstoredBytes = 64 << 20
	// MaxEntryBytes bounds what one request may add to the journal.
	MaxEntryBytes = 24 << 20
	// MaxTransactions bounds the open transactions of one service.
	MaxTransactions = 100_000
	// MaxWaiting bounds the waiting receives of one service.
	MaxWaiting = 10_000
	// MaxKeptBytes is where the body of a refused post is cut when it becomes a dead letter.
	MaxKeptBytes = 16 << 20
	// SweepStep bounds the expiries, or items of a big job, between two requests.
	SweepStep = 256
	// MaxUnreadAtOnce bounds the unread messages that a request itself makes dead letters of, or
	// discards. Any more follow in steps.
	MaxUnreadAtOnce = 1024
	// EraseStep bounds the dropped records that one event erases. Any more follow in steps.
	EraseStep = 32
	// DefaultPage is the length of a listing.
	DefaultPage = 100
	// MaxPage bounds it.
	MaxPage = 10_000
	// MaxScan bounds the items that one page of a filtered listing looks at.
	MaxScan = 20_000
)

// Limits are the sizes that follow from the max_payload of the clients' NATS server.
type Limits struct {
	PayloadBytes int
}

// BodyBytes bounds a body, value or state.
func (l Limits) BodyBytes() int { return l.PayloadBytes / 4 }

// RunValueBytes bounds each value that a durable function records. Its last commit holds the result twice.
func (l Limits) RunValueBytes() int { return l.PayloadBytes / 8 }

// RequestBytes bounds a request.
func (l Limits) RequestBytes() int { return l.PayloadBytes / 2 }

// CatalogBytes bounds the catalog, as JSON.
func (l Limits) CatalogBytes() int { return l.PayloadBytes / 8 }

// BatchRequests bounds the requests of a batch.
func (l Limits) BatchRequests() int { return min(MaxOps, l.PayloadBytes/4/BatchReplyBytes) }

// ReplyBytes bounds a reply, leaving room for its headers.
func (l Limits) ReplyBytes() int { return l.PayloadBytes - 1024 }
