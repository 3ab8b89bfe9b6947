package embedded

import (
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	// paceBytes is how much a paced connection reads between two looks at how far behind it is.
	paceBytes = 64 << 10
	// pacePatience keeps a pause far below the server's write deadline.
	pacePatience = 500 * time.Millisecond
	// chunkBytes is how much it takes from the server at once.
	chunkBytes = 1 << 20
)

// Pacing holds the parts of a paced connection.
type Pacing struct {
	// Behind reports whether the connection's subscriber is. It must not use the connection.
	Behind func() bool
	// NewSpool returns a place for what neither the server nor the subscriber can hold.
	NewSpool func() Spool
	// MemoryBytes is how much of that may wait in memory.
	MemoryBytes int
}

// pacer slows the publishers of a connection whose subscriber is behind. nats.go reads all that it
// is sent, and drops what is too much. But the server slows publishers once it holds three quarters
// of max_pending for a connection, and cuts that off when it holds all. So the pacer leaves messages
// with the server until a little past the first mark. Many publishers, though slowed, can send small
// messages faster than nats.go parses them. What would take the server further waits in an overflow.
type pacer struct {
	dialer
	Pacing
	limit  int
	client atomic.Uint64
}

// ConnectPaced is like [Server.Connect]. While its subscriber is behind, those who publish to the
// connection are slowed.
func (s *Server) ConnectPaced(pacing Pacing, options ...nats.Option) (*nats.Conn, error) {
	settings, err := s.nats.Load().Varz(nil)
	if err != nil {
		return nil, fmt.Errorf("read the embedded NATS server's settings: %w", err)
	}
	p := &pacer{dialer: dialer{&s.nats}, Pacing: pacing, limit: int(settings.MaxPending / 16 * 13)}
	identify := func(connection *nats.Conn) {
		id, _ := connection.GetClientID() // Without it, nobody is slowed.
		p.client.Store(id)
	}
	connection, err := s.Connect(append(options, nats.InProcessServer(p), nats.ReconnectHandler(identify))...)
	if err == nil {
		identify(connection)
	}
	return connection, err
}

func (p *pacer) InProcessConn() (net.Conn, error) {
	connection, err := p.dialer.InProcessConn()
	if err != nil {
		return nil, err
	}
	waiting := overflow{spool: p.NewSpool(), maxBackBytes: p.MemoryBytes}
	return &pacedConn{Conn: connection, pacer: p, held: p.held, overflow: waiting}, nil
}

// held returns how many bytes the server holds for the connection.
func (p *pacer) held() int {
	report, err := p.server.Load().Connz(&server.ConnzOptions{CID: p.client.Load()})
	if err != nil || len(report.Conns) != 1 {
		return 0
	}
	return report.Conns[0].Pending
}

type pacedConn struct {
	net.Conn
	pacer    *pacer
	held     func() int
	unlooked int
	// overflow has been taken from the server, and comes before all else.
	overflow overflow
	// passedOn is how much has left the overflow since the server was last relieved.
	passedOn int
}

func (c *pacedConn) Read(into []byte) (count int, err error) {
	if c.unlooked >= paceBytes {
		c.unlooked = 0
		c.pace()
	}
	if c.overflow.bytes > 0 {
		count, err = c.overflow.read(into)
		c.relieveServer(count)
	} else {
		count, err = c.Conn.Read(into)
	}
	c.unlooked += count
	return count, err
}

func (c *pacedConn) Close() error {
	c.overflow.spool.Discard()
	return c.Conn.Close()
}

func (c *pacedConn) pace() {
	for began := time.Now(); time.Since(began) < pacePatience; {
		switch {
		case c.held() >= c.pacer.limit:
			if c.overflow.isFull() || !c.takeOverflow(chunkBytes) {
				return
			}
		case c.pacer.Behind():
			time.Sleep(time.Millisecond)
		default:
			return
		}
	}
}

// relieveServer takes from the server as much as leaves the overflow. If it had to wait until that
// is empty, its write would pass its deadline, and it would cut the connection off.
func (c *pacedConn) relieveServer(passedOn int) {
	c.passedOn += passedOn
	if c.passedOn < chunkBytes {
		return
	}
	c.passedOn = 0
	if held := c.held(); held > 0 && c.overflow.backBytes <= c.overflow.maxBackBytes {
		c.takeOverflow(min(held, chunkBytes))
	}
}

// takeOverflow reports whether the server had as much to give. An error comes again at the next read.
func (c *pacedConn) takeOverflow(size int) bool {
	const patience = 50 * time.Millisecond
	chunk := make([]byte, size)
	_ = c.SetReadDeadline(time.Now().Add(patience))
	count, err := io.ReadFull(c.Conn, chunk)
	_ = c.SetReadDeadline(time.Time{})
	if count > 0 {
		c.overflow.add(chunk[:count])
	}
	return err == nil
}
