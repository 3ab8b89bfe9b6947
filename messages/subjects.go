package messages

// DefaultBroker is the name of a broker that was given none.
const DefaultBroker = "main"

// InboxMark starts every reply subject that the broker answers to, as it does "_INBOX". NATS does
// not check a caller's right to its reply subject, so any other could be somebody else's subject.
const InboxMark = "_"

// Verb is the part of an API or admin subject that says what to do.
type Verb string

// Verbs of the API.
const (
	VerbReceive  Verb = "receive"
	VerbCommit   Verb = "commit"
	VerbRollback Verb = "rollback"
	VerbRenew    Verb = "renew"
	VerbState    Verb = "state"
	VerbBatch    Verb = "batch"
)

// What history calls the changes that come by other ways than the API.
const (
	VerbPost     Verb = "post"
	VerbCall     Verb = "call"
	VerbSource   Verb = "source"
	VerbRestore  Verb = "restore"
	VerbFork     Verb = "fork"
	VerbLapse    Verb = "lapse"
	VerbSink     Verb = "sink"
	VerbSchedule Verb = "schedule"
)

// Headers that Parley reads or writes.
const (
	// HeaderClient names the caller's instance and build, for history.
	HeaderClient = "Parley-Client"
	// HeaderType, HeaderGroup and HeaderContract address a post, a call or a source's message.
	// The answer to a call has HeaderType too.
	HeaderType     = "Parley-Type"
	HeaderGroup    = "Parley-Group"
	HeaderContract = "Parley-Contract"
	// HeaderID is the id of such a message, per target service.
	HeaderID = "Nats-Msg-Id"
	// HeaderTimeout is the lifetime of a call.
	HeaderTimeout = "Parley-Timeout"
	// HeaderScheduled holds the time of a schedule's tick, in RFC 3339 and the schedule's zone.
	HeaderScheduled = "Parley-Scheduled"
	// HeaderContentType keeps a payload that looks like JSON from being taken as JSON.
	HeaderContentType = "Content-Type"
	// HeaderError holds the message of a refusal.
	HeaderError = "Nats-Service-Error"
	// HeaderErrorCode holds [Code.Status] of a refusal.
	HeaderErrorCode = "Nats-Service-Error-Code"
)

// Subjects builds the subjects of the broker with this name.
type Subjects string

// Prefix starts every subject of the broker.
func (s Subjects) Prefix() string { return "parley." + string(s) + "." }

// API is where the caller with this name sends a request.
func (s Subjects) API(verb Verb, name string) string {
	return s.Prefix() + "api." + string(verb) + "." + name
}

// Admin is where an operator sends a request.
func (s Subjects) Admin(verb Verb) string { return s.Prefix() + "admin." + string(verb) }

// Advisory is where the broker announces an [Advisory].
func (s Subjects) Advisory(kind AdvisoryKind, service string) string {
	return s.Prefix() + "advisory." + string(kind) + "." + service
}

// Post is where a payload becomes a one-way message for a service.
func (s Subjects) Post(service string) string { return s.Prefix() + "post." + service }

// Call is where a payload opens a dialog with a service, whose first answer is the reply.
func (s Subjects) Call(service string) string { return s.Prefix() + "call." + service }

// Activation is where the broker announces an [Activation].
func (s Subjects) Activation(service string) string { return s.Prefix() + "activation." + service }

// Posted answers a post.
type Posted struct {
	Position uint64 `json:"position"`
	Dialog   string `json:"dialog"`
}

// Activation is published when unlocked work starts to wait with no receive there to take it, and
// every [ActivationInterval] while that lasts.
type Activation struct {
	Service     string `json:"service"`
	ReadyGroups int    `json:"ready_groups"`
}
