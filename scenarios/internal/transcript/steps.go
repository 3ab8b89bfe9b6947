package transcript

import (
	"cmp"
	"context"
	"errors"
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
	"reply-to":   (*stage).replyTo,
	"disconnect": (*stage).disconnect,
	"watch":      (*stage).watch,
	"advance":    (*stage).advance,
	"set-back":   (*stage).setBack,
	"restart":    (*stage).restart,
}

// request waits for the reply, since an apply with sources is answered after the broker has settled.
func (s *stage) request(_ context.Context, argument string) error {
	if err := s.ask(requester, argument); err != nil {
		return err
	}
	for silence := time.After(patience); ; {
		select {
		case message := <-s.arrivals:
			s.arrived = append(s.arrived, message)
			if message.Subject == inboxPrefix+requester {
				return nil
			}
		case <-silence:
			return errors.New("the request got no reply")
		}
	}
}

func (s *stage) replyTo(_ context.Context, argument string) error {
	subject, message := firstWord(argument)
	if err := s.listen(subject); err != nil {
		return err
	}
	return s.send(subject, message)
}

func (s *stage) wait(_ context.Context, argument string) error {
	return s.ask(firstWord(argument))
}

func (s *stage) publish(_ context.Context, argument string) error {
	return s.send("", argument)
}

func (s *stage) ask(caller, argument string) error {
	if err := s.listen(inboxPrefix + caller); err != nil {
		return err
	}
	return s.send(inboxPrefix+caller, argument)
}

func (s *stage) listen(subject string) (err error) {
	if s.listening[subject] == nil {
		s.listening[subject], err = s.conn.ChanSubscribe(subject, s.arrivals)
	}
	return err
}

func (s *stage) send(replyTo, argument string) error {
	subject, payload := firstWord(argument)
	message := &nats.Msg{Subject: prefix + subject, Reply: replyTo, Header: s.headers, Data: []byte(payload)}
	s.headers = nats.Header{}
	if s.encoding == Binary {
		message.Data = toBinary(subject, message.Data)
	}
	if s.encoding == HTTP {
		var err error
		message, err = s.http.translate(message)
		if err != nil {
			return err
		}
	}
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
	inbox := s.listening[inboxPrefix+caller]
	if inbox == nil {
		return fmt.Errorf("no caller %q is connected", caller)
	}
	delete(s.listening, inbox.Subject)
	return inbox.Unsubscribe()
}

func (s *stage) watch(_ context.Context, subject string) error {
	return s.listen(prefix + subject)
}

func (s *stage) advance(_ context.Context, span string) error {
	by, err := messages.ParseDuration(span)
	if err != nil {
		return err
	}
	s.clock.Advance(time.Duration(by))
	return nil
}

func (s *stage) setBack(_ context.Context, span string) error {
	by, err := messages.ParseDuration(span)
	s.clock.Advance(-time.Duration(by))
	return err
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
