package messages

import (
	"slices"

	"github.com/tinylib/msgp/msgp"
)

//go:generate go run ./internal/generate

// The Go client spells the API's requests in MessagePack, and is answered in it. Both encodings fill the
// same structs, under the same names, and reading either refuses the same things.

// BinaryMark starts a message in the binary encoding. Neither JSON nor MessagePack can start with it.
const BinaryMark = 0xC1

// IsBinary reports whether a request or reply is in the binary encoding.
func IsBinary(data []byte) bool { return len(data) > 0 && data[0] == BinaryMark }

// AppendBinaryRequest encodes a request that has exactly one field set. The result goes after
// [BinaryMark], or to [AppendToBinaryBatch].
func AppendBinaryRequest(to []byte, request *Request) []byte {
	// No field's encoding can fail.
	switch {
	case request.Commit != nil:
		to, _ = request.Commit.appendBinary(to)
	case request.State != nil:
		to, _ = request.State.appendBinary(to)
	case request.Receive != nil:
		to, _ = request.Receive.appendBinary(to)
	case request.Rollback != nil:
		to, _ = request.Rollback.appendBinary(to)
	default:
		to, _ = request.Renew.appendBinary(to)
	}
	return to
}

// AppendToBinaryBatch adds an encoded request to a batch, which starts as [BinaryMark] alone.
func AppendToBinaryBatch(batch []byte, verb Verb, request []byte) []byte {
	return msgp.AppendBytes(msgp.AppendString(batch, string(verb)), request)
}

// APIReply is what answers a message to the API.
type APIReply interface {
	*Reply | *BatchReply
	appendBinary(to []byte) ([]byte, error)
	readBinary(data []byte) (rest []byte, err error)
}

// AppendBinaryReply encodes a reply, with its mark.
func AppendBinaryReply[T APIReply](to []byte, reply T) []byte {
	to, _ = reply.appendBinary(append(to, BinaryMark)) // No field's encoding can fail.
	return to
}

// DecodeReply reads a reply of the API, in either encoding, into an empty one. It passes over unknown
// fields, which a newer broker may send.
func DecodeReply[T APIReply](data []byte, into T) error {
	if !IsBinary(data) {
		return unmarshal(data, into, encoding)
	}
	_, err := into.readBinary(data[1:])
	return err
}

// readBinary reads a message without its mark. Text and bodies are copied, so that one that is kept does
// not hold on to the whole message.
func (d *Decoded) readBinary(verb Verb, data []byte) *Error {
	switch {
	case verb == VerbBatch:
		return d.addBatch(data)
	case hasTooManyItems(data):
		return tooManyOps()
	default:
		return d.add(verb, data)
	}
}

func (d *Decoded) addBatch(data []byte) *Error {
	for weight := 0; len(data) > 0; {
		verb, rest, err := readString(data)
		var encoded []byte
		if err == nil {
			encoded, data, err = msgp.ReadBytesZC(rest)
		}
		if err != nil {
			return explainBinary(err)
		}
		if hasTooManyItems(encoded) {
			return tooManyOps()
		}
		index := len(d.Requests)
		refusal := d.add(Verb(verb), encoded)
		weight += d.Requests[index].Weight()
		if weight > MaxOps {
			return tooManyOps()
		}
		if refusal != nil {
			d.refuse(index, refusal)
		}
	}
	return nil
}

// add appends a request, even one that it refuses.
func (d *Decoded) add(verb Verb, data []byte) *Error {
	request := extend(&d.Requests)
	var err error
	switch verb {
	case VerbCommit:
		request.Commit = extend(&d.commits)
		data, err = d.readCommit(data, request.Commit)
	case VerbState:
		request.State = extend(&d.states)
		data, err = request.State.readBinary(data)
	case VerbReceive:
		request.Receive = &Receive{}
		data, err = request.Receive.readBinary(data)
	case VerbRollback:
		request.Rollback = &Rollback{}
		data, err = request.Rollback.readBinary(data)
	case VerbRenew:
		request.Renew = &Renew{}
		data, err = request.Renew.readBinary(data)
	default:
		return unknownVerb(verb)
	}
	switch {
	case err != nil:
		return explainBinary(err)
	case len(data) > 0:
		return BadRequest.Errorf("%d bytes follow the end of the request", len(data))
	}
	return nil
}

// readCommit lends a commit the room that is left for operations. One that needs more gets its own.
func (d *Decoded) readCommit(data []byte, commit *Commit) ([]byte, error) {
	used := len(d.ops)
	if cap(d.ops)-used < pooledOps {
		d.ops = make([]Op, 0, max(pooledOps, 2*cap(d.ops)))
		used = 0
	}
	commit.Ops = d.ops[used:used]
	rest, err := commit.readBinary(data)
	if end := used + len(commit.Ops); end <= cap(d.ops) {
		d.ops = d.ops[:end]
	}
	commit.Ops = slices.Clip(commit.Ops)
	return rest, err
}
