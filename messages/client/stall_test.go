package client_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// stalling is a socket whose writes stop when it is told, as they do once a server stops reading.
type stalling struct {
	net.Conn
	stall   atomic.Bool
	stalled func()
	freed   chan struct{}
}

func (s *stalling) Dial(network, address string) (_ net.Conn, err error) {
	s.Conn, err = net.Dial(network, address)
	return s, err
}

func (s *stalling) Write(data []byte) (int, error) {
	if s.stall.Load() {
		s.stalled()
		<-s.freed
	}
	return s.Conn.Write(data)
}

func TestAStalledSocketHoldsNoCallPastItsContext(t *testing.T) {
	r := newRig(t)
	stalled := make(chan struct{})
	socket := &stalling{stalled: sync.OnceFunc(func() { close(stalled) }), freed: make(chan struct{})}
	conn, err := nats.Connect(r.broker.URL(), nats.SetCustomDialer(socket))
	r.check(err)
	defer conn.Close()
	defer close(socket.freed)
	a := client.New(conn, "a")
	admin := client.NewAdmin(conn)
	socket.stall.Store(true)
	r.check(conn.Publish("anything", nil))
	<-stalled

	for name, call := range map[string]func(context.Context) error{
		"commit": func(ctx context.Context) error { _, err := a.Do(ctx, nil); return err },
		"receive": func(ctx context.Context) error {
			_, err := a.Receive(ctx, messages.Receive{Wait: messages.MaxWait})
			return err
		},
		"call":   func(ctx context.Context) error { _, err := a.Call(ctx, client.Call{To: "b"}); return err },
		"status": func(ctx context.Context) error { _, err := admin.Catalog(ctx); return err },
	} {
		ctx, cancel := context.WithTimeout(r.ctx, 10*time.Millisecond)
		if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s gave %v", name, err)
		}
		cancel()
	}
}
