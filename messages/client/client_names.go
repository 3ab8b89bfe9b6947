package client

import (
	"slices"
	"strings"

	"github.com/parley/parley/messages"
)

// names is what a request tells of the broker that it is for.
type names struct {
	home string
	// broker made its token, or a handle or group in it. If two did, other is the second.
	broker, other string
	isMarked      bool
	// unmarked is a generated handle or group that does not tell its broker.
	unmarked string
	// group is the first that the caller has named.
	group        string
	choseAHandle bool
}

func namesIn(request *messages.Request, home string) names {
	n := names{home: home}
	switch {
	case request.Commit != nil:
		n.addToken(request.Commit.Tx)
		for i := range request.Commit.Ops {
			n.addOp(&request.Commit.Ops[i])
		}
		n.addReceive(request.Commit.Next)
	case request.Rollback != nil:
		n.addToken(request.Rollback.Tx)
	case request.Renew != nil:
		n.addToken(request.Renew.Tx)
	default:
		n.addReceive(request.Receive)
	}
	return n
}

func (n names) isOnlyByHandle() bool { return n.choseAHandle && n.broker == "" && n.group == "" }

func (n *names) addOp(op *messages.Op) {
	n.addGroup(op.Group)
	n.addHandle(op.Handle)
	n.addHandle(op.Related)
	for _, handle := range op.Handles {
		n.addHandle(handle)
	}
}

func (n *names) addReceive(receive *messages.Receive) {
	if receive != nil {
		n.addToken(receive.Tx)
		n.addGroup(receive.Group)
		n.addHandle(receive.Handle)
	}
}

func (n *names) addGroup(group string) {
	if messages.IsGenerated(group) {
		n.addGenerated(group)
	} else if n.group == "" {
		n.group = group
	}
}

func (n *names) addHandle(handle string) {
	switch {
	case handle == "" || strings.HasPrefix(handle, messages.BegunPrefix):
	case messages.IsGenerated(handle):
		n.addGenerated(handle)
	default:
		n.choseAHandle = true
	}
}

func (n *names) addGenerated(name string) {
	if !strings.Contains(name, brokerMark) {
		n.unmarked = name
	}
	n.addToken(name)
}

// addToken takes any name that a broker has made.
func (n *names) addToken(token string) {
	if token == "" {
		return
	}
	_, broker, isMarked := strings.Cut(token, brokerMark)
	if isMarked {
		n.isMarked = true
	} else {
		broker = n.home
	}
	if n.broker == "" {
		n.broker = broker
	} else if n.broker != broker {
		n.other = broker
	}
}

// dealsInGeneratedNames reports whether a request has, or may be answered with, a handle or group that a
// broker has made.
func dealsInGeneratedNames(request *messages.Request) bool {
	if request.Commit == nil {
		return request.Receive != nil
	}
	begins := slices.ContainsFunc(request.Commit.Ops, func(op messages.Op) bool { return op.Kind == messages.OpBegin })
	return begins || request.Commit.Next != nil || namesIn(request, "").unmarked != ""
}

// withoutMarks returns a copy, since the request is the caller's.
func withoutMarks(request *messages.Request) messages.Request {
	var plain messages.Request
	if request.Commit != nil {
		plain.Commit = new(*request.Commit)
		plain.Commit.Tx = localToken(plain.Commit.Tx)
		plain.Commit.Next = localReceive(plain.Commit.Next)
		plain.Commit.Ops = localOps(plain.Commit.Ops)
	}
	if request.Rollback != nil {
		plain.Rollback = new(*request.Rollback)
		plain.Rollback.Tx = localToken(plain.Rollback.Tx)
	}
	if request.Renew != nil {
		plain.Renew = new(*request.Renew)
		plain.Renew.Tx = localToken(plain.Renew.Tx)
	}
	if request.State != nil {
		plain.State = new(*request.State)
	}
	plain.Receive = localReceive(request.Receive)
	return plain
}

// localOps copies them only if it must. In a worker's turns, only the token has a mark.
func localOps(ops []messages.Op) []messages.Op {
	var named names
	for i := range ops {
		named.addOp(&ops[i])
	}
	if !named.isMarked {
		return ops
	}
	ops = slices.Clone(ops)
	for i := range ops {
		unmarkOp(&ops[i])
	}
	return ops
}

func unmarkOp(op *messages.Op) {
	op.Group = localName(op.Group)
	op.Handle = localName(op.Handle)
	op.Related = localName(op.Related)
	op.Handles = slices.Clone(op.Handles)
	for i, handle := range op.Handles {
		op.Handles[i] = localName(handle)
	}
}

func localReceive(receive *messages.Receive) *messages.Receive {
	if receive == nil {
		return nil
	}
	local := *receive
	local.Tx = localToken(local.Tx)
	local.Group = localName(local.Group)
	local.Handle = localName(local.Handle)
	return &local
}

func localName(name string) string {
	local, _ := SplitName(name)
	return local
}

func localToken(token string) string {
	local, _, _ := strings.Cut(token, brokerMark)
	return local
}

// markReply lets what a broker has named find its way back there.
func (p placement) markReply(broker string, reply *messages.Reply) {
	for i := range reply.Results {
		result := &reply.Results[i]
		p.mark(broker, &result.Handle)
		p.mark(broker, &result.Group)
		p.markDialog(broker, &result.Dialog)
		for j := range result.Sends {
			p.markDialog(broker, &result.Sends[j].Dialog)
		}
	}
	if p.marks(broker) {
		markTokens(broker, reply.Deliveries)
	}
	for i := range reply.Deliveries {
		delivery := &reply.Deliveries[i]
		p.mark(broker, &delivery.Group)
		p.markMessages(broker, delivery.Messages)
		for j := range delivery.Endpoints {
			p.markEndpoint(broker, &delivery.Endpoints[j])
		}
	}
}

func markTokens(broker string, deliveries []messages.Delivery) {
	for i := range deliveries {
		deliveries[i].Tx += brokerMark + broker
	}
}
