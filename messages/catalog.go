package messages

// Catalog declares services and the rules of their dialogs.
type Catalog struct {
	MessageTypes map[string]MessageType `json:"message_types,omitempty"`
	Contracts    map[string]Contract    `json:"contracts,omitempty"`
	Services     map[string]Service     `json:"services,omitempty"`
	Priorities   []Priority             `json:"priorities,omitempty"`
	State        *TTLBounds             `json:"state,omitzero"`
	Sources      map[string]Source      `json:"sources,omitempty"`
	// Sinks are the subjects, with wildcards, that a commit may publish to. No two overlap.
	Sinks     []string            `json:"sinks,omitempty"`
	Topics    map[string]Topic    `json:"topics,omitempty"`
	Schedules map[string]Schedule `json:"schedules,omitempty"`
}

// Topic is a name that may stand wherever a post names a service. Each subscriber gets the message in
// the same commit.
type Topic struct {
	// To lists the subscribers, which are services.
	To []string `json:"to"`
}

// Source turns each message of a JetStream stream into a post, exactly once and in order.
type Source struct {
	Stream string `json:"stream"`
	// Domain is the stream's JetStream domain, such as that of a leaf node's hub. By default it is
	// that of the server to which the broker is connected.
	Domain string `json:"domain,omitzero"`
	// Subjects picks some of the stream's messages. With it, apply makes the stream if it is absent.
	Subjects []string `json:"subjects,omitempty"`
	To       string   `json:"to"`
	// Type and Contract are for messages that have no header for them.
	Type     string `json:"type,omitzero"`
	Contract string `json:"contract,omitzero"`
	// At most one of these names a message's group: a token of its subject, counted from 1, a header,
	// or a JSON pointer into its body. Without any, its [HeaderGroup] does, or else it gets its own.
	GroupToken   int    `json:"group_token,omitzero"`
	GroupHeader  string `json:"group_header,omitzero"`
	GroupPointer string `json:"group_pointer,omitzero"`
	// Broker is the one that runs it, in a catalog that several have.
	Broker string `json:"broker,omitzero"`
}

// Validation says what the body of a message type must be.
type Validation string

// The validations of a message type.
const (
	ValidateNone       Validation = "none"
	ValidateEmpty      Validation = "empty"
	ValidateJSON       Validation = "json"
	ValidateJSONSchema Validation = "json_schema"
	ValidateXML        Validation = "xml"
)

// MessageType gives the rule for the bodies of one type.
type MessageType struct {
	// Validation defaults to json_schema if there is a schema, else to none.
	Validation Validation `json:"validation,omitzero"`
	// Schema is a JSON Schema. It cannot refer to a file or URL.
	Schema JSON `json:"schema,omitzero"`
}

// Contract says, for each message type, which side may send it.
type Contract map[string]Role

// Poison says what happens when a message has used up its attempts.
type Poison string

// The choices of on_poison.
const (
	// PoisonPark holds the message's group until an operator resumes it or skips the message.
	PoisonPark Poison = "park"
	// PoisonFail makes the message a dead letter and errors its dialog.
	PoisonFail Poison = "fail"
	// PoisonPause stops the service's whole queue.
	PoisonPause Poison = "pause"
)

// Service is a name with a queue.
type Service struct {
	// Contracts are those that it accepts as a target. Nil means [DefaultContract]; empty means
	// that it may only initiate.
	Contracts []string `json:"contracts,omitzero"`
	// Lifetime is for dialogs that it begins without one. By default they have none.
	Lifetime *Duration `json:"lifetime,omitzero"`
	// MaxAttempts defaults to [DefaultMaxAttempts].
	MaxAttempts *int `json:"max_attempts,omitzero"`
	// RetryDelay defaults to [DefaultRetryDelay], and doubles per attempt up to [MaxRetryDelay].
	RetryDelay *Duration `json:"retry_delay,omitzero"`
	// OnPoison defaults to [PoisonPark].
	OnPoison Poison `json:"on_poison,omitzero"`
	// MaxDepth is the number of waiting messages at which new dialogs and posts for it are refused
	// with [Full]. By default there is none.
	MaxDepth *int `json:"max_depth,omitzero"`
	// IDWindow is how long its ids, and those of posts and calls to it, are remembered. It is at least
	// [IDWindow], which is the default.
	IDWindow Duration `json:"id_window,omitzero"`
	// Indexes gives, by name, JSON pointers into its groups' state. [ReadGroups] finds groups by the
	// string, number or boolean there.
	Indexes map[string]string `json:"indexes,omitempty"`
	// Limits bound its deliveries, over all workers.
	Limits []DeliveryLimit `json:"limits,omitempty"`
	// Brokers says where it lives; by default on each broker that has it in its catalog, by itself. With
	// several it is spread over them by [BrokerOf].
	Brokers []string `json:"brokers,omitzero"`
	// Keys must be [KeysPerBroker] for a spread service to use any.
	Keys   KeyPlacement `json:"keys,omitzero"`
	Accept *Accept      `json:"accept,omitzero"`
}

// PriorityMatch picks endpoints, and identifies a [Priority]. An empty field matches all.
type PriorityMatch struct {
	Contract string `json:"contract,omitzero"`
	// Local is the endpoint's own service, Remote its peer.
	Local  string `json:"local,omitzero"`
	Remote string `json:"remote,omitzero"`
}

// Priority is a rule that gives new endpoints their priority.
type Priority struct {
	PriorityMatch
	Level int `json:"level"`
}

// TTLBounds are the shortest and longest TTL of a key.
type TTLBounds struct {
	Min Duration `json:"min_ttl,omitzero"`
	Max Duration `json:"max_ttl,omitzero"`
}

// ObjectKind is a kind of thing in the catalog.
type ObjectKind string

// The kinds of thing in the catalog.
const (
	KindMessageType ObjectKind = "message_type"
	KindContract    ObjectKind = "contract"
	KindService     ObjectKind = "service"
	KindPriority    ObjectKind = "priority"
	KindState       ObjectKind = "state"
	KindSource      ObjectKind = "source"
	KindSink        ObjectKind = "sink"
	KindTopic       ObjectKind = "topic"
	KindSchedule    ObjectKind = "schedule"
)

// Apply creates or replaces the objects named, all or nothing, and removes none.
type Apply struct {
	Catalog
	// DryRun only reports the changes.
	DryRun bool `json:"dry_run,omitzero"`
}

// Drop removes one object that no other refers to. Dropping a service errors its dialogs and makes
// its messages dead letters.
type Drop struct {
	Kind ObjectKind `json:"kind"`
	Name string     `json:"name,omitzero"`
	// PriorityMatch names a priority rule.
	PriorityMatch
	DryRun bool `json:"dry_run,omitzero"`
}

// CatalogChanges answers [Apply] and [Drop].
type CatalogChanges struct {
	Position uint64          `json:"position,omitzero"`
	Changes  []CatalogChange `json:"changes"`
	// Notes tell where an applied schema checks less than it seems to, such as a format that is not checked.
	Notes []string `json:"notes,omitempty"`
	// Endpoints, Messages and States count what a dropped service held; States, its groups that had one.
	Endpoints int `json:"endpoints,omitzero"`
	Messages  int `json:"messages,omitzero"`
	States    int `json:"states,omitzero"`
}

// CatalogChange is one object that differs, with its defaults filled in. Before is absent for a
// new object, After for a dropped one.
type CatalogChange struct {
	Kind   ObjectKind `json:"kind"`
	Name   string     `json:"name,omitzero"`
	Before JSON       `json:"before,omitzero"`
	After  JSON       `json:"after,omitzero"`
}
