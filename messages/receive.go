package messages

import (
	"cmp"
	"time"
)

// Receive locks conversation groups and returns their messages.
type Receive struct {
	// Wait is how long to wait for a message, at most [MaxWait]. By default it does not wait.
	Wait Duration `json:"wait,omitzero"`
	// Max is the most messages per group, by default 1. With 0 it only locks the group.
	Max *int `json:"max,omitempty"`
	// OneIfRated lowers Max to 1 if the service has a rate, which counts every message that is delivered.
	OneIfRated bool `json:"one_if_rated,omitzero"`
	// Groups is the most deliveries, by default 1.
	Groups int `json:"groups,omitzero"`
	// LockFor defaults to [DefaultLock].
	LockFor Duration `json:"lock_for,omitzero"`
	// Group narrows the choice to one group.
	Group string `json:"group,omitempty"`
	// Handle narrows the choice to one dialog.
	Handle string `json:"handle,omitempty"`
	// Endpoints asks for the group's endpoints.
	Endpoints bool `json:"endpoints,omitzero"`
	// MaxEndpoints is where their list is cut, by default and at most [MaxListedEndpoints].
	MaxEndpoints int `json:"max_endpoints,omitzero"`
	// RecordsFrom asks for the group's records from this number on, as many as fit.
	RecordsFrom *uint64 `json:"records_from,omitempty"`
	// Tx adds to an open transaction. The delivery has a new token for it.
	Tx string `json:"tx,omitempty"`
}

// Delivery is one conversation group, locked by a transaction.
type Delivery struct {
	// Tx is the token with which to commit, roll back or renew.
	Tx    string `json:"tx"`
	Group string `json:"group"`
	// State is the group's state, or null.
	State JSON `json:"state"`
	// Version rises each time that State is set, and is 0 if there is none.
	Version   uint64     `json:"version"`
	Messages  []Message  `json:"messages"`
	Endpoints []Endpoint `json:"endpoints,omitzero"`
	// MoreEndpoints tells that Endpoints was cut short.
	MoreEndpoints bool `json:"more_endpoints,omitzero"`
	// NextRecord is the number that the group's next record will get, and RecordSum the [RecordSum] of the one
	// appended last. With them a worker can tell whether the records that it remembers are still the group's.
	NextRecord uint64 `json:"next_record,omitzero"`
	RecordSum  uint32 `json:"record_sum,omitzero"`
	// Records answer RecordsFrom, and MoreRecords tells that they were cut short.
	Records     []Record `json:"records,omitzero"`
	MoreRecords bool     `json:"more_records,omitzero"`
	// Rated tells that the service has a rate. That counts deliveries, so a worker that would run its
	// handler again releases the group instead.
	Rated bool `json:"rated,omitzero"`
	// Now is the time on a fork, whose clock is not the host's.
	Now *time.Time `json:"now,omitempty"`
}

// Message is a message as it is received. The firing of a group's timer has no dialog.
type Message struct {
	// ID is the message's idempotency key: the same at each attempt and after a redrive, and that of
	// no other message of any broker.
	ID     string `json:"id,omitempty"`
	Dialog string `json:"dialog,omitempty"`
	// Handle is the receiver's own, with which it replies or ends.
	Handle string `json:"handle,omitempty"`
	// Seq counts from 0 in each direction. It is -1 for a timer and for an error from the broker.
	Seq      int64  `json:"seq"`
	Type     string `json:"type"`
	Contract string `json:"contract,omitempty"`
	// From is the other side of the dialog.
	From   string    `json:"from,omitempty"`
	SentAt time.Time `json:"sent_at"`
	// Attempt counts from 1.
	Attempt int `json:"attempt"`
	// LastFailure is the reason of the attempt before.
	LastFailure string `json:"last_failure,omitempty"`
	Body
	Headers Headers `json:"headers,omitzero"`
	Label   string  `json:"label,omitempty"`
	// OneWay marks a post: its dialog closes by itself when it is consumed.
	OneWay bool `json:"one_way,omitzero"`
	// Subject is the one on which a source's message was published.
	Subject string `json:"subject,omitempty"`
	// Name is that of a group's timer.
	Name string `json:"name,omitempty"`
}

// Role is the side of a dialog.
type Role string

// The sides of a dialog. In a contract, Any lets both send a type.
const (
	Initiator Role = "initiator"
	Target    Role = "target"
	Any       Role = "any"
)

// EndpointStatus tells whether an endpoint can still send.
type EndpointStatus string

// An endpoint that is not open only waits to be ended.
const (
	EndpointOpen      EndpointStatus = "open"
	EndpointPeerEnded EndpointStatus = "peer_ended"
	EndpointError     EndpointStatus = "error"
)

// Endpoint is one side of a dialog.
type Endpoint struct {
	Dialog   string         `json:"dialog"`
	Handle   string         `json:"handle"`
	Label    string         `json:"label,omitempty"`
	Peer     string         `json:"peer"`
	Role     Role           `json:"role"`
	Status   EndpointStatus `json:"status"`
	Contract string         `json:"contract"`
	Priority int            `json:"priority"`
	OneWay   bool           `json:"one_way,omitzero"`
	// Waiting counts its unconsumed messages.
	Waiting int `json:"waiting,omitzero"`
	// Since is when it got its status.
	Since time.Time `json:"since"`
	// ExpiresAt is when the lifetime runs out.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// TimerAt is when its timer fires, or a delayed post is due.
	TimerAt time.Time `json:"timer_at,omitzero"`
}

// Rollback ends a transaction and returns its messages to the queue, in order.
type Rollback struct {
	Tx string `json:"tx"`
	// Reason is kept with the messages, up to [MaxReasonBytes]. That of a release is kept with the
	// group, until its next turn or a restart.
	Reason string `json:"reason,omitempty"`
	// Delay replaces the service's retry delay.
	Delay *Duration `json:"delay,omitempty"`
	// Release does not count as an attempt.
	Release bool `json:"release,omitzero"`
	// GiveUp applies the service's on_poison now, whatever attempts are left.
	GiveUp bool `json:"give_up,omitzero"`
	// Now is the time that the handler went by, if any, and Reads are the keys that it read, at most
	// [MaxRollbackReads]. They are only journalled, for a rerun.
	Now   *time.Time `json:"now,omitempty"`
	Reads []KeyRead  `json:"reads,omitzero"`
	// Refused is a checksum of the operations, if it was their commit that failed. It too is only journalled.
	Refused uint32 `json:"refused,omitzero"`
}

// KeyRead names the version of a key of shared state that a handler read; 0 is absent.
type KeyRead struct {
	Key     string `json:"key"`
	Global  bool   `json:"global,omitzero"`
	Version uint64 `json:"version"`
}

// Renew extends a transaction's locks.
type Renew struct {
	Tx string `json:"tx"`
	// LockFor counts from now, and defaults to [DefaultLock].
	LockFor Duration `json:"lock_for,omitzero"`
}

func (r *Receive) validate() *Error {
	switch {
	case r.Max != nil && *r.Max < 0, r.Groups < 0:
		return BadRequest.Errorf("max and groups cannot be below 0")
	case r.MaxEndpoints < 0, r.MaxEndpoints > 0 && !r.Endpoints:
		return BadRequest.Errorf("max_endpoints needs endpoints, and cannot be below 0")
	case r.Group != "" && r.Handle != "":
		return BadRequest.Errorf("give only one of group and handle")
	case r.Tx != "" && r.Groups > 1:
		return BadRequest.Errorf("a receive with tx adds one group at a time; leave out groups")
	}
	return cmp.Or(atMost("wait", &r.Wait, MaxWait), checkLock(r.LockFor),
		CheckID("group", r.Group), CheckID("handle", r.Handle), CheckID("tx", r.Tx))
}

func (r *Rollback) validate() *Error {
	if r.Release && r.GiveUp {
		return BadRequest.Errorf("give only one of release and give_up")
	}
	if len(r.Reads) > MaxRollbackReads {
		return TooLarge.Errorf("the rollback has %d reads; the limit is %d", len(r.Reads), MaxRollbackReads)
	}
	for _, read := range r.Reads {
		if refusal := required("the key of a read", read.Key); refusal != nil {
			return refusal
		}
	}
	return cmp.Or(required("tx", r.Tx), atMost("delay", r.Delay, MaxDuration))
}

func checkLock(lockFor Duration) *Error { return atMost("lock_for", &lockFor, MaxLock) }
