package relays

import (
	"errors"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// call makes a call, and lets the service do what it does with the delivery.
func (s *site) call(call client.Call, serve func(messages.Delivery)) (answer *messages.Message, err error) {
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		answer, err = client.New(s.conn, "visitor").Call(s.ctx, call)
	}()
	deliveries, failure := s.orders.Receive(s.ctx, messages.Receive{Wait: messages.MaxWait, Group: call.ToGroup})
	must(s.t, failure)
	serve(deliveries[0])
	<-answered
	return answer, err
}

func (s *site) reply(delivery messages.Delivery, build func(client.Dialog)) {
	_, err := s.orders.Consume(s.ctx, delivery, func(ops *client.Ops) { build(ops.On(delivery.Messages[0].Handle)) })
	must(s.t, err)
}

func TestCallIsAnsweredAcrossARestart(t *testing.T) {
	s := newSite(t)
	question := client.Text("question", "42").WithHeader("Tag", "asked")
	call := client.Call{To: "orders", ToGroup: "g", ID: "1", Content: question}
	answer, err := s.call(call, func(delivery messages.Delivery) {
		m := delivery.Messages[0]
		hasBody := m.Text != nil && *m.Text == "42"
		if m.Type != "question" || m.From != messages.FromCall || !hasBody || m.Headers["Tag"] != "asked" {
			t.Errorf("the service got %+v", m)
		}
		s.stop()
		s.start()
		delivery.Tx = ""
		s.reply(delivery, func(d client.Dialog) { d.Send(client.Text("answer", "7").WithHeader("Tag", "answered")) })
	})
	must(t, err)
	again, err := s.orders.Call(s.ctx, call)
	must(t, err)
	for _, m := range []*messages.Message{answer, again} {
		number, err := client.Type[int]("answer").Read(m)
		if err != nil || number != 7 || m.Type != "answer" || m.Headers["Tag"] != "answered" {
			t.Errorf("the answer is %+v: %v", m, err)
		}
	}
}

func TestCallFails(t *testing.T) {
	s := newSite(t)
	_, err := s.call(client.Call{To: "orders", ToGroup: "a"}, func(delivery messages.Delivery) {
		s.reply(delivery, func(d client.Dialog) { d.Fail(7, "out of stock") })
	})
	refusal, _ := errors.AsType[*messages.Error](err)
	if !errors.Is(err, messages.DialogClosed) || refusal.DialogError.Code != 7 {
		t.Errorf("a failed dialog gave %v", err)
	}
	for want, call := range map[messages.Code]client.Call{
		messages.Timeout:        {To: "orders", Timeout: time.Millisecond},
		messages.UnknownService: {To: "nobody"},
		messages.BadRequest:     {To: "orders", ToGroup: "a\r\nb"},
	} {
		if _, err := s.orders.Call(s.ctx, call); !errors.Is(err, want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAnswerIsNotTakenForAWordFromNATS(t *testing.T) {
	s := newSite(t)
	_, err := s.call(client.Call{To: "orders", ToGroup: "a"}, func(delivery messages.Delivery) {
		s.reply(delivery, func(d client.Dialog) {
			d.Send(client.Content{}.WithHeader("Status", "503").WithHeader(messages.HeaderErrorCode, "500"))
		})
	})
	must(t, err)
}
