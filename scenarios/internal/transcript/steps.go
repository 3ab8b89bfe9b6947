package transcript

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// steps holds each kind of step by its first word. A step only acts: the stage then lets the broker
// settle, and shows what arrived.
var steps = map[string]func(s *stage, ctx context.Context, argument string) error{
	">":          (*stage).request,
	"wait":       (*stage).wait,
	"publish":    (*stage).publish,
	"header":     (*stage).header,
	"disconnect": (*stage).disconnect,
	"watch":      (*stage).watch,
	"advance":    (*stage).advance,
	"restart":    (*stage).restart,
}

func (s *stage) request(_ context.Context, argument string) error {
	return s.ask(requester, argument)
}

func (s *stage) wait(_ context.Context, argument string) error {
	return s.ask(firstWord(argument))
}

func (s *stage) publish(_ context.Context, argument string) error {
	return s.send("", argument)
}

func (s *stage) ask(caller, argument string) error {
	if s.inboxes[caller] == nil {
		inbox, err := s.conn.ChanSubscribe(inboxPrefix+caller, s.arrivals)
		if err != nil {
			return err
		}
		s.inboxes[caller] = inbox
	}
	return s.send(inboxPrefix+caller, argument)
}

func (s *stage) send(replyTo, argument string) error {
	subject, payload := firstWord(argument)
	message := &nats.Msg{Subject: prefix + subject, Reply: replyTo, Header: s.headers, Data: []byte(payload)}
	s.headers = nats.Header{}
	return s.conn.PublishMsg(message)
}

func (s *stage) header(_ context.Context, argument string) error {
	name, value, found := strings.Cut(argument, ": ")
	if !found {
		return fmt.Errorf("header %q is not NAME: VALUE", argument)
	}
	s.headers.Add(name, value)
	return nil
}

// disconnect drops the caller's subscription, which is all that the broker can see of a lost connection.
func (s *stage) disconnect(_ context.Context, caller string) error {
	inbox := s.inboxes[caller]
	if inbox == nil {
		return fmt.Errorf("no caller %q is connected", caller)
	}
	delete(s.inboxes, caller)
	return inbox.Unsubscribe()
}

func (s *stage) watch(_ context.Context, subject string) error {
	s.watched = append(s.watched, prefix+subject)
	_, err := s.conn.ChanSubscribe(prefix+subject, s.arrivals)
	return err
}

func (s *stage) advance(_ context.Context, span string) error {
	by, err := messages.ParseDuration(span)
	if err != nil {
		return err
	}
	s.clock.Advance(time.Duration(by))
	return nil
}

func (s *stage) restart(ctx context.Context, downFor string) error {
	if err := s.stop(ctx); err != nil {
		return err
	}
	if err := s.advance(ctx, cmp.Or(downFor, "0s")); err != nil {
		return err
	}
	return s.start(ctx)
}
