package client

import (
	"encoding/json"
	"fmt"
	"maps"

	"github.com/parley/parley/messages"
)

// Type names a message type whose body is the JSON of a T, as encoding/json writes and reads it.
//
//	var Charged = client.Type[Receipt]("charged")
type Type[T any] string

// New returns a message of this type. If the value cannot be encoded, its commit fails.
func (t Type[T]) New(value T) Content {
	body, err := json.Marshal(value)
	if err != nil {
		err = fmt.Errorf("encode a message of type %q: %w", string(t), messages.Private(err))
	}
	return Content{Type: string(t), Body: messages.Body{JSON: body}, err: err}
}

// Read returns the value in a message. One without a body gives the zero value.
func (t Type[T]) Read(message *messages.Message) (value T, err error) {
	if message.Type != string(t) {
		return value, fmt.Errorf("the message is of type %q, not %q", message.Type, string(t))
	}
	if body := message.Bytes(); len(body) > 0 {
		if err := json.Unmarshal(body, &value); err != nil {
			return value, fmt.Errorf("decode a message of type %q: %w", string(t), messages.Private(err))
		}
	}
	return value, nil
}

// Content is a message to send. Make one with [Type.New], [Text] or [Bytes], or fill it in.
type Content struct {
	// Type may be empty if the contract leaves no choice.
	Type string
	messages.Body
	Headers messages.Headers

	err error
}

// Text returns a message whose body is UTF-8 text.
func Text(messageType, text string) Content {
	return Content{Type: messageType, Body: messages.Body{Text: &text}}
}

// Bytes returns a message whose body is any bytes.
func Bytes(messageType string, body []byte) Content {
	return Content{Type: messageType, Body: messages.Body{Binary: body}}
}

// WithHeader returns the message with one more header.
func (c Content) WithHeader(name, value string) Content {
	headers := messages.Headers{}
	maps.Copy(headers, c.Headers)
	headers[name] = value
	c.Headers = headers
	return c
}
