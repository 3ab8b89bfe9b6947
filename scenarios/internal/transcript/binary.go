package transcript

import (
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// Encoding is the one in which a transcript's requests to the API are sent. Replies are shown as JSON.
type Encoding string

// The encodings of the API.
const (
	JSON   Encoding = "JSON"
	Binary Encoding = "binary"
	// HTTP is JSON through the HTTP API, which also takes posts, calls and reads.
	HTTP Encoding = "HTTP"
)

// toBinary leaves a request as it is if its mistake, such as its length, is one of its spelling.
func toBinary(subject string, request []byte) []byte {
	rest, isAPI := strings.CutPrefix(subject, "api.")
	verb, _, _ := strings.Cut(rest, ".")
	limits := messages.Limits{PayloadBytes: messages.EmbeddedMaxPayloadBytes}
	decoded, refusal := messages.DecodeAPI(messages.Verb(verb), request)
	if !isAPI || refusal != nil || len(request) > limits.RequestBytes() {
		return request
	}
	encoded := []byte{messages.BinaryMark}
	if messages.Verb(verb) != messages.VerbBatch {
		return messages.AppendBinaryRequest(encoded, &decoded.Requests[0])
	}
	for _, item := range decoded.Requests {
		if item.CheckOneVerb() != nil {
			return request
		}
		encoded = messages.AppendToBinaryBatch(encoded, item.Verb(), messages.AppendBinaryRequest(nil, &item))
	}
	return encoded
}

func replyToJSON(message *nats.Msg) error {
	if !messages.IsBinary(message.Data) {
		return nil
	}
	var batch messages.BatchReply
	err := messages.DecodeReply(message.Data, &batch)
	if err != nil {
		return err
	}
	if batch.Replies != nil {
		message.Data, err = messages.EncodeFrequent(&batch)
		return err
	}
	var reply messages.Reply
	if err := messages.DecodeReply(message.Data, &reply); err != nil {
		return err
	}
	message.Data, err = messages.EncodeFrequent(&reply)
	return err
}
