package gateway

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/parley/parley/messages"
)

func commitDigest(commit *messages.Commit) ([]byte, *messages.Error) {
	switch {
	case commit.ID == "":
		return nil, nil
	case commit.Seq == 0:
		content := *commit
		content.Next = nil
		if len(content.Ops) == 0 {
			content.Ops = nil
		}
		content.Ops = inUTC(content.Ops)
		return digest(&messages.Request{Commit: &content})
	}
	sum := quickDigest(0).add(nil, commit.Tx)
	for i := range commit.Ops {
		op := &commit.Ops[i]
		sum = sum.add(op.Bytes(), string(op.Kind), op.Handle, op.Group, op.To, op.ToGroup, op.Type, op.Name)
		sum = sum.addState(&op.StateCommand)
	}
	return sum.bytes(), nil
}

// inUTC converts each operation's At to UTC, as the binary encoding does. A commit's Now keeps its offset, because
// stored digests were made with it.
func inUTC(ops []messages.Op) []messages.Op {
	if !slices.ContainsFunc(ops, func(op messages.Op) bool { return op.At != nil }) {
		return ops
	}
	ops = slices.Clone(ops)
	for i := range ops {
		if ops[i].At != nil {
			ops[i].At = new(ops[i].At.UTC())
		}
	}
	return ops
}

func stateDigest(state *messages.State) ([]byte, *messages.Error) {
	switch {
	case state.ID == "":
		return nil, nil
	case state.Seq == 0:
		return digest(&messages.Request{State: state})
	}
	return quickDigest(0).addState(&state.StateCommand).bytes(), nil
}

// digest is the same for requests that differ only in spacing or in the order of their fields.
func digest(request *messages.Request) ([]byte, *messages.Error) {
	const keptBytes = 16
	content, err := messages.EncodeSorted(request)
	if err != nil {
		return nil, messages.BadRequest.Errorf("the request cannot be encoded: %v", err)
	}
	sum := sha256.Sum256(content)
	return sum[:keptBytes], nil
}

// quickDigest is a checksum of what a request does, to what, and with which content. A seq tells
// requests apart by itself, so this cheap check only has to catch a client that reuses one.
type quickDigest uint32

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (o quickDigest) add(content []byte, names ...string) quickDigest {
	// FNV's step is quicker than a call to crc32 for texts this short.
	const prime = 16777619
	for _, name := range names {
		for i := range len(name) {
			o = (o ^ quickDigest(name[i])) * prime
		}
		o = (o + 1) * prime
	}
	return quickDigest(crc32.Update(uint32(o), castagnoli, content))
}

func (o quickDigest) addState(command *messages.StateCommand) quickDigest {
	return o.add(command.Value, string(command.Command), command.Key)
}

func (o quickDigest) bytes() []byte { return binary.LittleEndian.AppendUint32(nil, uint32(o)) }
