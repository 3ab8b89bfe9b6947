package httpapi

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// connections bounds those that are open. A new one takes the place of the one that has gone longest without
// a request for the broker, so that silent clients, slow ones and strangers keep nobody out. If all have such
// a request, the new one is closed.
type connections struct {
	limit int

	mutex sync.Mutex
	// open has each connection's place in idle, or nil while it has a request for the broker.
	open map[net.Conn]*list.Element
	idle list.List
}

func newConnections(limit int) *connections {
	return &connections{limit: limit, open: map[net.Conn]*list.Element{}}
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.forget(conn) && state != http.StateNew {
		return
	}
	if state != http.StateClosed {
		c.open[conn] = c.idle.PushBack(conn)
	}
	if len(c.open) > c.limit {
		oldest, _ := c.idle.Front().Value.(net.Conn)
		c.forget(oldest)
		drop(oldest)
	}
}

// connectionKey finds a request's connection in its context.
type connectionKey struct{}

func withConnection(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, conn)
}

// keep holds a request's connection open until its response has been written.
func (c *connections) keep(r *http.Request) {
	conn, _ := r.Context().Value(connectionKey{}).(net.Conn)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if place := c.open[conn]; place != nil {
		c.idle.Remove(place)
		c.open[conn] = nil
	}
}

// forget reports whether the connection was open.
func (c *connections) forget(conn net.Conn) bool {
	place, isOpen := c.open[conn]
	if place != nil {
		c.idle.Remove(place)
	}
	delete(c.open, conn)
	return isOpen
}

// drop closes a connection without TLS's close_notify, which can wait for the peer.
func drop(conn net.Conn) {
	if secured, isTLS := conn.(*tls.Conn); isTLS {
		conn = secured.NetConn()
	}
	_ = conn.Close()
}
