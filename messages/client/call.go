package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// Call is a request to a service that waits for its first answer.
type Call struct {
	To string
	Content
	// Contract defaults to the target's first, and ToGroup to a new group.
	Contract, ToGroup string
	// Timeout is the dialog's lifetime, by default 30 seconds.
	Timeout time.Duration
	// ID makes the call safe to repeat from another process too, for ten minutes.
	ID string
}

// Call opens a dialog, and returns the service's first answer, whose body is in Binary. The service
// sees it as from parley/call, and the broker ends that side. If the service ends first, the error
// matches [messages.DialogClosed]; if the time runs out, [messages.Timeout]. After either, the
// service may have done the work.
func (c *Client) Call(ctx context.Context, call Call) (*messages.Message, error) {
	answer, err := c.callHere(ctx, call)
	refusal, isRefusal := errors.AsType[*messages.Error](err)
	if !isRefusal || refusal.Code != messages.WrongBroker || refusal.Broker == "" || c.link.oneBroker {
		return answer, err
	}
	// The call is a repeat, and its answer is at the broker that the first entered.
	answer, err = c.via(refusal.Broker).callHere(ctx, call)
	return answer, c.link.placement().blame(refusal.Broker, err)
}

func (c *Client) callHere(ctx context.Context, call Call) (*messages.Message, error) {
	request, err := call.message(c.link)
	if err != nil {
		return nil, err
	}
	patience := cmp.Or(call.Timeout, time.Duration(messages.DefaultCallTimeout)) + replyPatience
	retrying := retry{link: c.link, changes: true, trustsRefusals: true}
	answer, err := retrying.request(ctx, request, patience)
	if err != nil {
		return nil, err
	}
	return readAnswer(answer), nil
}

func (c *Call) message(l *link) (*nats.Msg, error) {
	if c.err != nil {
		return nil, c.err
	}
	if refusal := messages.CheckServiceName("to", c.To); refusal != nil {
		return nil, refusal
	}
	id := c.ID
	if id == "" {
		id = rand.Text()
	} else if refusal := messages.CheckNATSHeader("id", id); refusal != nil {
		return nil, refusal
	}
	header := nats.Header{messages.HeaderID: {id}, messages.HeaderClient: l.header[messages.HeaderClient]}
	for name, value := range c.headers {
		if refusal := messages.CheckNATSHeader(name, value); refusal != nil {
			return nil, refusal
		}
		header.Set(name, value)
	}
	return &nats.Msg{Subject: l.subjects.Call(c.To), Data: bytes.Clone(c.Bytes()), Header: header}, nil
}

// headers yields those that the call's fields stand for, and then its own, which outrank them.
func (c *Call) headers(yield func(name, value string) bool) {
	var timeout, contentType string
	if c.Timeout != 0 {
		timeout = messages.Duration(c.Timeout).String()
	}
	if c.JSON == nil && messages.CheckJSON(c.Bytes()) == nil {
		contentType = "text/plain"
	}
	for _, header := range [...]struct{ name, value string }{
		{messages.HeaderType, c.Type}, {messages.HeaderContract, c.Contract}, {messages.HeaderGroup, c.ToGroup},
		{messages.HeaderTimeout, timeout}, {messages.HeaderContentType, contentType},
	} {
		if header.value != "" && !yield(header.name, header.value) {
			return
		}
	}
	maps.All(c.Headers)(yield)
}

func readAnswer(answer *nats.Msg) *messages.Message {
	message := &messages.Message{
		Type:    answer.Header.Get(messages.HeaderType),
		Body:    messages.Body{Binary: answer.Data},
		Headers: messages.Headers{},
	}
	for name, values := range answer.Header {
		if name != messages.HeaderType {
			message.Headers[name] = strings.Join(values, ", ")
		}
	}
	return message
}
