package brokers

import (
	"strconv"
	"time"

	"github.com/parley/parley/messages"
)

var (
	servicesOf = map[string][]string{
		"a": {"till", "orders", "pay"}, "b": {"till", "pay"}, "c": {"till", "pay", "audit"},
	}
	// groups has one for each broker of pay.
	groups = groupsOn("a", "b", "c")
)

func groupsOn(brokers ...string) (names []string) {
	for i := 0; len(names) < len(brokers); i++ {
		if name := "g" + strconv.Itoa(i); messages.BrokerOf(name, brokers) == brokers[len(names)] {
			names = append(names, name)
		}
	}
	return names
}

// fact is that a message was sent or, if it is set, consumed. Each has a token of its own as its body.
type fact struct {
	position uint64
	token    int
	consumed *messages.Message
	// copies is how many receivers a sent message has. line names posts that must keep their order.
	copies int
	line   string
	// mustArrive marks a post that its receivers accept.
	mustArrive bool
	isCall     bool
	// service has consumed it.
	service string
}

// newToken returns a rising number, whose last digit is how many answers are to follow each other.
func (w *world) newToken(answers int) int {
	w.lastToken++
	return 10*w.lastToken + answers
}

func bodyOf(token int) messages.Body { return messages.Body{JSON: messages.JSON(strconv.Itoa(token))} }

func tokenIn(body []byte) int {
	token, _ := strconv.Atoi(string(body)) // An end or an error has none.
	return token
}

func sendOp(handle string, token int) messages.Op {
	return messages.Op{Kind: messages.OpSend, Handle: handle, Body: bodyOf(token)}
}

// commit reports whether it was taken.
func (w *world) commit(s *site, service, tx string, consumed []messages.Message, ops ...messages.Op) bool {
	reply := s.request(service, messages.Request{Commit: &messages.Commit{Tx: tx, Ops: ops}})
	if reply.Error != nil {
		code := reply.Error.Code
		if code != messages.Full && code != messages.DialogClosed && code != messages.UnknownHandle {
			w.failf("a commit of %s at broker %s: %v", service, s.name(), reply.Error)
		}
		return false
	}
	for i := range consumed {
		f := fact{position: reply.Position, token: tokenIn(consumed[i].JSON), consumed: &consumed[i], service: service}
		w.facts[s] = append(w.facts[s], f)
	}
	for i := range ops {
		op := &ops[i]
		if tokenIn(op.JSON) == 0 {
			continue
		}
		sent := fact{position: reply.Position, token: tokenIn(op.JSON), copies: max(1, len(reply.Results[i].Sends))}
		sent.mustArrive = op.Kind == messages.OpPost && op.To != "audit"
		if op.Kind == messages.OpPost && op.ToGroup != "" && op.Delay == 0 {
			sent.line = s.name() + " " + op.ToGroup
		}
		w.facts[s] = append(w.facts[s], sent)
	}
	return true
}

func (w *world) begin(s *site, to string) {
	begin := messages.Op{Kind: messages.OpBegin, To: to, ToGroup: pick(w, "", pick(w, groups...))}
	if w.oneIn(4) {
		begin.Lifetime = new(messages.Duration(lifetime))
	}
	ops := []messages.Op{begin}
	for range 1 + w.random.IntN(3) {
		ops = append(ops, sendOp("", w.newToken(w.random.IntN(4))))
	}
	if w.oneIn(8) {
		ops = append(ops, messages.Op{Kind: messages.OpEnd})
	}
	w.commit(s, "till", "", nil, ops...)
}

// repeatable is a post or a call with an id.
type repeatable struct {
	to    string
	token int
}

// repeatOr returns a new one or, more often, an earlier one.
func (w *world) repeatOr(earlier *[]repeatable, next repeatable) repeatable {
	if len(*earlier) > 0 && !w.oneIn(3) {
		next = pick(w, *earlier...)
		w.tally["id repeated"]++
	}
	*earlier = append(*earlier, next)
	return next
}

func (w *world) post(s *site) {
	to := pick(w, "orders", "pay", "audit", "news")
	if w.oneIn(3) {
		w.postWithID(s, pick(w, "pay", "news"))
		return
	}
	var ops []messages.Op
	for range 1 + w.random.IntN(3) {
		op := messages.Op{Kind: messages.OpPost, To: to, ToGroup: pick(w, "", groups[1]), Body: bodyOf(w.newToken(0))}
		if w.oneIn(6) {
			op.Delay = messages.Duration(time.Second)
		}
		ops = append(ops, op)
	}
	w.commit(s, "till", "", nil, ops...)
}

// postWithID may repeat, at any broker, one that another has taken.
func (w *world) postWithID(s *site, to string) {
	post := w.repeatOr(&w.posts, repeatable{to, w.newToken(0)})
	text := strconv.Itoa(post.token)
	if posted, refusal := s.post(post.to, text, messages.HeaderID+":"+text); refusal == nil {
		copies := len(s.core.Catalog().Receivers(post.to))
		sent := fact{position: posted.Position, token: post.token, copies: copies, mustArrive: true}
		w.facts[s] = append(w.facts[s], sent)
	}
}

// meddle acts on a dialog out of turn, so that its messages and ends cross.
func (w *world) meddle(s *site) {
	sides := s.sides()
	if len(sides) == 0 {
		return
	}
	side := pick(w, sides...)
	op := messages.Op{Kind: messages.OpEnd, Handle: side.Handle}
	switch draw := w.random.IntN(6); {
	case side.OneWay, side.Service == messages.FromCall, side.Peer == messages.FromCall:
		return
	case draw < 3:
		op = sendOp(side.Handle, w.newToken(1))
	case draw < 4:
		op.Error = &messages.DialogError{Code: 1, Description: "no"}
	case draw < 5:
		// Only a lifetime is sure to end the other side then.
		op.Cleanup = !side.ExpiresAt.IsZero()
		w.cleanedUp[side.Dialog] = true
	}
	w.commit(s, side.Service, "", nil, op)
}

// work takes one turn, and reports whether there was one. Each message is answered, or its dialog ended.
func (w *world) work(s *site, service string) bool {
	reply := s.request(service, messages.Request{Receive: &messages.Receive{Max: new(1 + w.random.IntN(3))}})
	if reply.Error != nil {
		w.failf("a receive of %s at broker %s: %v", service, s.name(), reply.Error)
	}
	if len(reply.Deliveries) == 0 {
		return false
	}
	delivery := &reply.Deliveries[0]
	if !messages.IsGenerated(delivery.Group) && service == "pay" && delivery.Group != groups[s.name()[0]-'a'] {
		w.failf("a group has one broker: %s is at broker %s", delivery.Group, s.name())
	}
	var ops []messages.Op
	ended := map[string]bool{}
	for i := range delivery.Messages {
		message := &delivery.Messages[i]
		answers := tokenIn(message.JSON) % 10
		switch {
		case message.OneWay || ended[message.Handle]:
		case message.From == messages.FromCall:
			ended[message.Handle] = true
			ops = append(ops, w.answer(message)...)
		case answers > 0:
			ops = append(ops, sendOp(message.Handle, w.newToken(answers-1)))
		default:
			ended[message.Handle] = true
			ops = append(ops, messages.Op{Kind: messages.OpEnd, Handle: message.Handle})
		}
	}
	if !w.commit(s, service, delivery.Tx, delivery.Messages, ops...) {
		s.request(service, messages.Request{Rollback: &messages.Rollback{Tx: delivery.Tx, Release: true}})
	}
	return true
}
