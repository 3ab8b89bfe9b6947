package gateway

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/edge/inbound"
)

// arrival is a post or call that waits in the spool.
type arrival struct {
	// message has the reply subject only if that is safe.
	message nats.Msg
	at      time.Time
	// brokenHeaders is stored, since it can be detected only on the message as it came from the wire.
	brokenHeaders bool
}

// appendHead encodes all of an arrival but its payload, which follows in its record.
func appendHead(head []byte, message *nats.Msg, replyTo string, at time.Time) []byte {
	var broken byte
	if inbound.CheckHeadersWhole(message) != nil {
		broken = 1
	}
	head = append(head, broken)
	head = binary.AppendUvarint(head, uint64(at.UnixNano()))
	head = appendText(head, message.Subject)
	head = appendText(head, replyTo)
	for name, values := range message.Header {
		for _, value := range values {
			head = appendText(head, name)
			head = appendText(head, value)
		}
	}
	// An empty name ends the headers, since no header has one.
	return appendText(head, "")
}

func appendText(record []byte, text string) []byte {
	return append(binary.AppendUvarint(record, uint64(len(text))), text...)
}

// readArrival copies all that it returns, so that a message that is kept does not hold on to its block.
func readArrival(record []byte) *arrival {
	a := &arrival{brokenHeaders: record[0] == 1}
	record = record[1:]
	number := func() uint64 {
		value, size := binary.Uvarint(record)
		record = record[size:]
		return value
	}
	text := func() string {
		size := number()
		value := string(record[:size])
		record = record[size:]
		return value
	}
	a.at = time.Unix(0, int64(number()))
	a.message.Subject = text()
	a.message.Reply = text()
	for name := text(); name != ""; name = text() {
		if a.message.Header == nil {
			a.message.Header = nats.Header{}
		}
		a.message.Header.Add(name, text())
	}
	a.message.Data = bytes.Clone(record)
	return a
}
