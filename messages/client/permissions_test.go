package client_test

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// guarded is a NATS server whose user "service" has permissions that can change. A handler stands in for the broker.
type guarded struct {
	rig
	server *server.Server
	client *client.Client
	// socket is the client's.
	socket *slowSocket
}

// slowSocket stands for a NATS that is slow to read. Once told to, it holds a request back until the next write.
type slowSocket struct {
	net.Conn
	holdsNext atomic.Bool
	held      []byte
}

func (s *slowSocket) Dial(network, address string) (_ net.Conn, err error) {
	s.Conn, err = new(net.Dialer).DialContext(context.Background(), network, address)
	return s, err
}

func (s *slowSocket) Write(data []byte) (int, error) {
	s.held = append(s.held, data...)
	if s.holdsNext.Load() && bytes.Contains(data, []byte("PUB ")) {
		s.holdsNext.Store(false)
		return len(data), nil
	}
	_, err := s.Conn.Write(s.held)
	s.held = nil
	return len(data), err
}

func guardedOptions(permissions *server.Permissions) *server.Options {
	users := []*server.User{
		{Username: "broker", Password: "x"}, {Username: "service", Password: "x", Permissions: permissions},
	}
	return &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true, Users: users}
}

func newGuarded(t *testing.T, permissions *server.Permissions, handler func(*guarded, *nats.Msg)) *guarded {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	g := &guarded{rig: rig{t: t, ctx: ctx}, socket: &slowSocket{}}
	var err error
	g.server, err = server.NewServer(guardedOptions(permissions))
	g.check(err)
	g.server.Start()
	t.Cleanup(g.server.Shutdown)
	if !g.server.ReadyForConnections(20 * time.Second) {
		t.Fatal("NATS did not start")
	}
	connect := func(user string, options ...nats.Option) *nats.Conn {
		quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
		conn, err := nats.Connect(g.server.ClientURL(), append(options, nats.UserInfo(user, "x"), quiet)...)
		g.check(err)
		t.Cleanup(conn.Close)
		return conn
	}
	g.client = client.New(connect("service", nats.SetCustomDialer(g.socket), nats.NoReconnect()), "a")
	g.conn = connect("broker")
	_, err = g.conn.Subscribe("parley.>", func(request *nats.Msg) { handler(g, request) })
	g.check(errors.Join(err, g.conn.Flush()))
	return g
}

func (g *guarded) permit(permissions *server.Permissions) {
	if err := g.server.ReloadOptions(guardedOptions(permissions)); err != nil {
		g.t.Error(err)
	}
}

func (g *guarded) commit() error {
	_, err := g.client.Commit(g.ctx, messages.Commit{})
	return err
}

func denyAll() *server.SubjectPermission { return &server.SubjectPermission{Deny: []string{">"}} }

func TestMendedPermissionsLetRequestsThrough(t *testing.T) {
	denials := map[string]*server.Permissions{"publish": {Publish: denyAll()}, "inbox": {Subscribe: denyAll()}}
	for name, denied := range denials {
		t.Run(name, func(t *testing.T) {
			// Answers wait for a probe, so that the sweeper has seen each request.
			var held []*nats.Msg
			g := newGuarded(t, denied, func(_ *guarded, request *nats.Msg) {
				if len(request.Data) > 0 {
					held = append(held, request)
					return
				}
				for _, waiting := range held {
					_ = waiting.Respond([]byte(`{}`))
				}
			})
			for range 2 {
				// A request whose answer cannot be heard has still gone out.
				err := g.commit()
				inDoubt := errors.Is(err, client.ErrOutcomeUnknown)
				if !errors.Is(err, messages.Forbidden) || inDoubt != (name == "inbox") {
					t.Fatalf("without permission: %v", err)
				}
			}
			g.permit(&server.Permissions{})
			g.check(g.commit())
		})
	}
}

func TestDoubtOutlastsALaterRefusalByNATS(t *testing.T) {
	g := newGuarded(t, &server.Permissions{}, func(g *guarded, request *nats.Msg) {
		if len(request.Data) > 0 {
			g.permit(&server.Permissions{Publish: &server.SubjectPermission{Deny: []string{request.Subject}}})
			_ = request.Respond([]byte(internalFault))
		}
	})
	if err := g.commit(); !errors.Is(err, messages.Forbidden) || !errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("got %v", err)
	}
}

func TestASlowDenialIsNotHiddenByThatOfAProbe(t *testing.T) {
	g := newGuarded(t, &server.Permissions{Publish: denyAll()}, func(*guarded, *nats.Msg) {})
	g.socket.holdsNext.Store(true)
	if err := g.commit(); !errors.Is(err, messages.Forbidden) || errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("got %v", err)
	}
}
