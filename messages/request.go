package messages

import (
	"cmp"
	"time"
)

// Request is one request of the API. Exactly one field is set.
type Request struct {
	Commit   *Commit   `json:"commit,omitzero"`
	Receive  *Receive  `json:"receive,omitzero"`
	Rollback *Rollback `json:"rollback,omitzero"`
	Renew    *Renew    `json:"renew,omitzero"`
	State    *State    `json:"state,omitzero"`
}

// CheckOneVerb refuses a request with no field set, or with several.
func (r *Request) CheckOneVerb() *Error {
	if count(r.Commit != nil, r.Receive != nil, r.Rollback != nil, r.Renew != nil, r.State != nil) != 1 {
		return BadRequest.Errorf("a request in a batch has exactly one of commit, receive, rollback, renew and state")
	}
	return nil
}

// Verb returns that of a request with exactly one field set.
func (r *Request) Verb() Verb {
	switch {
	case r.Commit != nil:
		return VerbCommit
	case r.State != nil:
		return VerbState
	case r.Receive != nil:
		return VerbReceive
	case r.Rollback != nil:
		return VerbRollback
	default:
		return VerbRenew
	}
}

// unknownVerb refuses a verb that the API does not have.
func unknownVerb(verb Verb) *Error {
	return UnknownChoice("verb", verb, VerbReceive, VerbCommit, VerbRollback, VerbRenew, VerbState, VerbBatch)
}

// Validate refuses a request that is wrong whatever the broker holds.
func (r *Request) Validate(limits Limits) *Error {
	switch refusal := r.CheckOneVerb(); {
	case refusal != nil:
		return refusal
	case r.Commit != nil:
		return r.Commit.validate(limits)
	case r.Receive != nil:
		return r.Receive.validate()
	case r.Rollback != nil:
		return r.Rollback.validate()
	case r.Renew != nil:
		return cmp.Or(required("tx", r.Renew.Tx), checkLock(r.Renew.LockFor))
	default:
		return cmp.Or(r.State.validate(), r.State.Validate(limits))
	}
}

// Identity makes a change safe to send again: for [IDWindow], a repeat has no effect and gets the
// first reply.
type Identity struct {
	// ID is chosen by the caller, and is private to its name.
	ID string `json:"id,omitempty"`
	// Seq, counted from 1, lets one ID serve many requests, one after another. A higher Seq says
	// that the last reply was seen, so the broker forgets it; a lower one is refused.
	Seq uint64 `json:"seq,omitzero"`
}

func (i Identity) validate() *Error {
	if i.Seq != 0 && i.ID == "" {
		return BadRequest.Errorf("seq needs an id")
	}
	return CheckChosenID("id", i.ID)
}

// Reply answers any request of the API. Each verb sets its own fields.
type Reply struct {
	Error *Error `json:"error,omitzero"`
	// StateResult answers state.
	*StateResult
	// Position is that of the change in the journal or, if nothing changed, of the last one.
	Position uint64 `json:"position,omitzero"`
	// Results answer the operations of a commit, one each.
	Results []Result `json:"results,omitzero"`
	// Deliveries answer a receive, or the next of a commit.
	Deliveries []Delivery `json:"deliveries,omitzero"`
	// LockedUntil answers renew.
	LockedUntil *time.Time `json:"locked_until,omitempty"`
}

// Batch is independent requests in one NATS message. None of them waits.
type Batch struct {
	Requests []Request `json:"requests"`
}

// BatchReply has a reply or refusal for each request of a [Batch], unless it is refused whole.
type BatchReply struct {
	Error   *Error  `json:"error,omitzero"`
	Replies []Reply `json:"replies,omitzero"`
	// Epoch answers an empty batch. It rises at each start or takeover, which ends every wait.
	Epoch uint64 `json:"epoch,omitzero"`
	// Brokers answers it too: those that the catalog names for the caller's service.
	Brokers []string `json:"brokers,omitzero"`
}

// Weight returns how many operations the request counts as against [MaxOps].
func (r *Request) Weight() int {
	weight := 0
	if r.Commit != nil {
		for i := range r.Commit.Ops {
			weight += max(1, len(r.Commit.Ops[i].Handles))
		}
	}
	return max(1, weight)
}

func count(conditions ...bool) int {
	n := 0
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

func required(field, value string) *Error {
	if value == "" {
		return BadRequest.Errorf("%s is missing", field)
	}
	return CheckID(field, value)
}

func atMost(field string, span *Duration, limit Duration) *Error {
	if span != nil && (*span < 0 || *span > limit) {
		return BadRequest.Errorf("%s is %s; it must be from 0s to %s", field, *span, limit)
	}
	return nil
}
