package messages

// DefaultBroker is the name of a broker that was given none.
const DefaultBroker = "main"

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

// Headers that Parley reads or writes.
const (
	// HeaderClient names the caller's instance and build, for history.
	HeaderClient = "Parley-Client"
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
