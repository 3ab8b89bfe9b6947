package messages

import (
	"bytes"
	"sync"
)

// Decoded is the requests of one message to the API, in memory that serves one message after another.
type Decoded struct {
	Requests []Request
	// Refusals has, by their index, the requests of a batch that could not be read.
	Refusals map[int]*Error

	// These are what binary requests point to.
	commits []Commit
	states  []State
	ops     []Op
}

var decodedPool = sync.Pool{New: func() any { return &Decoded{} }}

// DecodeAPI reads a message to the API, in either encoding.
func DecodeAPI(verb Verb, data []byte) (*Decoded, *Error) {
	d, _ := decodedPool.Get().(*Decoded)
	if IsBinary(data) {
		return d, d.readBinary(verb, data[1:])
	}
	return d, d.readJSON(verb, data)
}

// CountOperations tells about how many operations and state commands a message to the API has, unread.
func CountOperations(data []byte) int {
	if IsBinary(data) {
		return bytes.Count(data, []byte("\xa2op")) + bytes.Count(data, []byte("\xa7command"))
	}
	return bytes.Count(data, []byte(`"op"`)) + bytes.Count(data, []byte(`"command"`))
}

// Recycle gives up the commits, with their operations, and the state requests. Nothing may still point
// to those, but what their fields point to stays valid.
func (d *Decoded) Recycle() {
	if len(d.commits) == 0 {
		for i := range d.Requests {
			if commit := d.Requests[i].Commit; commit != nil {
				commit.Recycle()
			}
		}
	}
	clear(d.Requests)
	clear(d.commits)
	clear(d.states)
	clear(d.ops)
	*d = Decoded{Requests: d.Requests[:0], commits: d.commits[:0], states: d.states[:0], ops: d.ops[:0]}
	decodedPool.Put(d)
}

func (d *Decoded) readJSON(verb Verb, data []byte) (refusal *Error) {
	if verb == VerbBatch {
		d.Requests, d.Refusals, refusal = DecodeBatch(data)
		return refusal
	}
	request := extend(&d.Requests)
	switch verb {
	case VerbCommit:
		return decodeNew(data, &request.Commit)
	case VerbReceive:
		return decodeNew(data, &request.Receive)
	case VerbRollback:
		return decodeNew(data, &request.Rollback)
	case VerbRenew:
		return decodeNew(data, &request.Renew)
	case VerbState:
		return decodeNew(data, &request.State)
	default:
		return unknownVerb(verb)
	}
}

func decodeNew[T any](data []byte, into **T) *Error {
	*into = new(T)
	return DecodeRequest(data, *into)
}

func (d *Decoded) refuse(index int, refusal *Error) {
	if d.Refusals == nil {
		d.Refusals = map[int]*Error{}
	}
	d.Refusals[index] = refusal
	d.Requests[index] = Request{}
}

// extend adds an empty item to a list. A pointer to an earlier one stays good, though the list may move on.
func extend[T any](list *[]T) *T {
	var empty T
	*list = append(*list, empty)
	return &(*list)[len(*list)-1]
}
