package replay

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
)

// The numbers of the stored fields that are read without decoding, as the .proto files of package events give them.
const (
	entryCause  = 2
	entryEvents = 3
	entryBodies = 4

	eventName              = 1
	eventGroup             = 2
	eventEndpointOpened    = 3
	eventMessageQueued     = 5
	eventRequestRemembered = 14
	eventEndpointLeft      = 25

	endpointID        = 1
	endpointHandle    = 2
	endpointPriority  = 8
	endpointExpiresAt = 10
	endpointOneWay    = 11

	queuedEndpoint = 1
	queuedMessage  = 3
	queuedBody     = 4
	queuedFailure  = 5

	messageID        = 1
	messageArrivedAt = 7
)

// fieldReader goes through the fields of an encoded message, and copies nothing.
type fieldReader struct {
	// rest follows the present field. If any is left once next has returned false, it is malformed.
	rest   []byte
	number uint64
	// value is set for an integer, and content for a text, bytes or a message.
	value   uint64
	content []byte
}

func (r *fieldReader) next() bool {
	tag, tagBytes := readVarint(r.rest)
	if tagBytes <= 0 {
		return false
	}
	rest := r.rest[tagBytes:]
	r.number = tag >> 3
	r.value = 0
	r.content = nil
	var size int
	switch kind := protowire.Type(tag & 7); kind {
	case protowire.VarintType:
		r.value, size = readVarint(rest)
	case protowire.BytesType:
		length, lengthBytes := readVarint(rest)
		if lengthBytes <= 0 || length > uint64(len(rest)-lengthBytes) {
			return false
		}
		size = lengthBytes + int(length)
		r.content = rest[lengthBytes:size]
	default:
		size = protowire.ConsumeFieldValue(protowire.Number(r.number), kind, rest)
	}
	if size <= 0 {
		return false
	}
	r.rest = rest[size:]
	return true
}

// readVarint is [binary.Uvarint], with a short cut for the many that take one byte.
func readVarint(data []byte) (value uint64, bytes int) {
	if len(data) > 0 && data[0] < 0x80 {
		return uint64(data[0]), 1
	}
	return binary.Uvarint(data)
}
