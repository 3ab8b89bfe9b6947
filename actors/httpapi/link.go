package httpapi

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// link is one user's connection to NATS. It matches replies, and NATS's denials, to requests.
type link struct {
	conn  *nats.Conn
	inbox string
	// closed tells that no more replies will come.
	closed chan struct{}

	mutex sync.Mutex
	// pending has the requests by reply subject.
	pending    map[string]*pendingRequest
	lastNumber uint64
	// unsent wait to be published. The goroutine that added the first publishes them all.
	unsent []*pendingRequest
}

// pendingRequest is a request that has not been answered.
type pendingRequest struct {
	request *nats.Msg
	// replies gets the reply, or nil if the request has not reached the broker.
	replies chan *nats.Msg
	// err is set before that nil, unless NATS has denied the subject.
	err error
}

func openLink(connect func(...nats.Option) (*nats.Conn, error), who login) (*link, *failure) {
	options, failed := who.options()
	if failed != nil {
		return nil, failed
	}
	l := &link{closed: make(chan struct{}), pending: map[string]*pendingRequest{}}
	options = append(options,
		nats.Name("parley HTTP API"),
		nats.NoReconnect(),
		nats.ErrorHandler(l.handleDenial),
		nats.ClosedHandler(func(*nats.Conn) { close(l.closed) }))
	conn, err := connect(options...)
	switch {
	case errors.Is(err, nats.ErrAuthorization) && who == login{}:
		return nil, unauthorized("give a NATS user and its password, or a token, in Authorization")
	case errors.Is(err, nats.ErrAuthorization),
		errors.Is(err, nats.ErrAuthExpired),
		errors.Is(err, nats.ErrAuthRevoked):
		return nil, unauthorized("NATS refused the credentials")
	case err != nil && strings.Contains(err.Error(), "maximum control line exceeded"): // nats.go has no error for it.
		return nil, unauthorized("the credentials are longer than NATS's max_control_line allows")
	case err != nil:
		return nil, unreachable(err)
	}
	l.conn = conn
	l.inbox = conn.NewInbox() + "."
	if failed := l.listen(); failed != nil {
		conn.Close()
		return nil, failed
	}
	return l, nil
}

func unreachable(err error) *failure {
	return refuse(messages.Busy.Errorf("NATS cannot be reached: %v", err))
}

// listen makes sure of the inbox before any request, which would otherwise run and get no reply.
func (l *link) listen() *failure {
	subscription, err := l.conn.Subscribe(l.inbox+"*", l.handleReply)
	if err == nil {
		// What can arrive is bounded by the requests in flight.
		err = errors.Join(subscription.SetPendingLimits(-1, -1), l.conn.FlushTimeout(loginTime))
	}
	if err != nil {
		return unreachable(err)
	}
	if l.conn.LastError() != nil {
		prefix := l.inbox[:strings.LastIndex(strings.TrimSuffix(l.inbox, "."), ".")]
		return refuse(messages.Forbidden.Errorf("this NATS user may not subscribe to its inbox; allow it %s.>", prefix))
	}
	return nil
}

func (l *link) isClosed() bool {
	select {
	case <-l.closed:
		return true
	default:
		return false
	}
}

func (l *link) handleReply(reply *nats.Msg) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if p := l.pending[reply.Subject]; p != nil {
		p.deliver(reply)
	}
}

// handleDenial fails the requests whose subject NATS has denied. NATS tells of a missing permission in no other way.
func (l *link) handleDenial(_ *nats.Conn, _ *nats.Subscription, err error) {
	if !errors.Is(err, nats.ErrPermissionViolation) {
		return
	}
	_, quoted, _ := strings.Cut(err.Error(), "Publish to ")
	subject, _ := strconv.Unquote(quoted) // Any other text leaves it empty, and no request has that.
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, p := range l.pending {
		if p.request.Subject == subject {
			p.deliver(nil)
		}
	}
}

func (p *pendingRequest) deliver(reply *nats.Msg) {
	select {
	case p.replies <- reply:
	default:
	}
}

// register gives a request its reply subject. One that may lock groups gets a subject outside the shared subscription.
func (l *link) register(request *request) *pendingRequest {
	p := &pendingRequest{request: &request.Msg, replies: make(chan *nats.Msg, 1)}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.lastNumber++
	request.Reply = l.inbox + strconv.FormatUint(l.lastNumber, 36)
	if request.area == areaAPI {
		request.Reply += ".api"
	}
	l.pending[request.Reply] = p
	return p
}

func (l *link) unregister(request *request) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.pending, request.Reply)
}

// publish sends the requests of callers that are ready at once in one write. One by one, each would wake every
// goroutine on the way to the journal, and the journal would sync fewer of them at a time.
func (l *link) publish(p *pendingRequest) {
	l.mutex.Lock()
	l.unsent = append(l.unsent, p)
	isFirst := len(l.unsent) == 1
	l.mutex.Unlock()
	if !isFirst {
		return
	}
	runtime.Gosched()
	l.mutex.Lock()
	batch := l.unsent
	l.unsent = nil
	l.mutex.Unlock()
	for _, p := range batch {
		if err := l.conn.PublishMsg(p.request); err != nil {
			p.err = err
			p.deliver(nil)
		}
	}
}

// ask sends a request, and returns the broker's reply. Stopping ends only a request that is meant to wait.
func (l *link) ask(ctx context.Context, request *request, stopping <-chan struct{}) (*nats.Msg, *failure) {
	p := l.register(request)
	defer l.unregister(request)
	var own *nats.Subscription
	if request.area == areaAPI {
		// Once it is gone, NATS tells the broker that a delivery has reached nobody, and the broker frees its groups.
		var err error
		own, err = l.conn.ChanSubscribe(request.Reply, p.replies)
		if err != nil {
			return nil, unreachable(err)
		}
		defer func() { _ = own.Unsubscribe() }() // It fails only if it has ended already.
	}
	l.publish(p)

	wait := request.wait()
	if wait == 0 {
		stopping = nil
	}
	deadline := time.NewTimer(wait + replyTime)
	defer deadline.Stop()
	var failed *failure
	select {
	case reply := <-p.replies:
		return l.read(p, reply)
	case <-ctx.Done():
		failed = callerLeft()
	case <-deadline.C:
		failed = outcomeUnknown("the broker did not answer in time")
	case <-l.closed:
		failed = outcomeUnknown("the connection to NATS was lost")
	case <-stopping:
		failed = request.interruption()
	}
	// A delivery that is on its way is still taken, or nobody would free its groups.
	if own != nil && own.Drain() == nil {
		_ = l.conn.FlushTimeout(stopTime)
	}
	select {
	case reply := <-p.replies:
		return l.read(p, reply)
	default:
		return nil, failed
	}
}

func (l *link) read(p *pendingRequest, reply *nats.Msg) (*nats.Msg, *failure) {
	const noResponders = "503"
	switch {
	case reply == nil && errors.Is(p.err, nats.ErrMaxPayload):
		return nil, tooLarge(int(l.conn.MaxPayload()) / 2)
	case reply == nil && p.err != nil:
		return nil, outcomeUnknown("the connection to NATS has failed")
	case reply == nil:
		return nil, refuse(messages.Forbidden.Errorf("this NATS user may not publish to %s", p.request.Subject))
	case len(reply.Data) == 0 && reply.Header.Get("Status") == noResponders:
		return nil, refuse(messages.Busy.Errorf("no broker takes requests just now; send this one again"))
	}
	return reply, nil
}

func outcomeUnknown(why string) *failure {
	const rule = "%s, so the outcome is unknown; send the request again, with the same id"
	return refuse(messages.Internal.Errorf(rule, why))
}

// callerLeft is still read by a caller that has closed only its own half of the connection.
func callerLeft() *failure { return outcomeUnknown("the connection was closed before the reply") }
