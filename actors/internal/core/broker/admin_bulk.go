package broker

import (
	"github.com/parley/parley/messages"
)

// tally is the answer to a bulk command, as it builds up.
type tally messages.Affected

func (t *tally) add(name string) {
	t.Count++
	if len(t.Sample) < messages.DefaultPage {
		t.Sample = append(t.Sample, name)
	}
}

// bulk runs a command in steps, an entry each, and answers when the last is done.
func (b *Broker) bulk(caller *Caller, verb messages.Verb, step func(*tally) (done bool, refusal *messages.Error)) {
	var affected tally
	b.startJob(func() (done bool) {
		refusal := b.makeEntry(caller.cause(verb), func() (refusal *messages.Error) {
			done, refusal = step(&affected)
			return refusal
		}, nil)
		switch {
		case refusal != nil:
			b.Refuse(caller, refusal)
		case done:
			b.answerAffected(caller, &affected)
		}
		return done || refusal != nil
	})
}

func (b *Broker) answerAffected(caller *Caller, affected *tally) {
	affected.Position = b.Position()
	answer(b, caller, (*messages.Affected)(affected), 0)
}
