package brokers

import (
	"maps"
	"slices"
	"strconv"

	"github.com/parley/parley/messages"
)

// consumed counts how often each token has been.
func (w *world) consumed() map[int]int {
	counts := map[int]int{}
	for _, s := range w.sites {
		for _, f := range w.facts[s] {
			if f.consumed != nil {
				counts[f.token]++
			}
		}
	}
	return counts
}

// checkTokens compares what clients have sent with what they have consumed, and with the dead letters.
func (w *world) checkTokens() {
	sent := map[int]fact{}
	dead := map[int]int{}
	for _, s := range w.sites {
		for _, f := range w.facts[s] {
			if f.consumed == nil {
				sent[f.token] = f
			}
		}
		for _, letter := range s.deadLetters() {
			dead[tokenIn(letter.JSON)]++
			w.tally["dead letter "+string(letter.Cause)]++
		}
	}
	consumed := w.consumed()
	hasBroken := w.tally["restore"]+w.tally["route given up"] > 0
	for _, token := range slices.Sorted(maps.Keys(sent)) {
		copies := sent[token].copies
		switch ends := consumed[token] + dead[token]; {
		case consumed[token] > copies, ends > copies && !hasBroken:
			w.failf("exactly once: message %d was consumed %d times, and is %d dead letters",
				token, consumed[token], dead[token])
		case dead[token] > 0 && sent[token].mustArrive && !hasBroken:
			w.failf("a post arrives: message %d is a dead letter", token)
		case ends < copies && !w.forgotten[token]:
			w.failf("none lost: message %d was neither consumed nor made a dead letter", token)
		}
	}
	for _, s := range w.sites {
		w.checkOrder(s, sent, hasBroken)
		w.checkCalls(s)
	}
}

func (w *world) checkOrder(s *site, sent map[int]fact, hasBroken bool) {
	nextSeq := map[string]int64{}
	lastPost := map[string]int{}
	hasEnded := map[string]bool{}
	for _, f := range w.facts[s] {
		m := f.consumed
		switch {
		case m == nil:
		case m.Type == messages.TypeError:
			var fault messages.DialogError
			w.must(messages.Decode(m.JSON, &fault))
			w.tally["error "+strconv.FormatInt(fault.Code, 10)]++
			if fault.Code == messages.ErrorPeerGone && !w.cleanedUp[m.Dialog] {
				w.failf("in order: a message of dialog %s found no side, though none was cleaned up", m.Dialog)
			}
			if fault.Code == messages.ErrorRouteBroken && !hasBroken {
				w.failf("a link holds: broker %s was told %q", s.name(), fault.Description)
			}
		case m.OneWay:
			line := f.service + " " + sent[f.token].line
			if sent[f.token].line != "" && f.token < lastPost[line] {
				w.failf("in order: post %d came after %d", f.token, lastPost[line])
			}
			lastPost[line] = f.token
		case m.Seq != nextSeq[m.Handle] || hasEnded[m.Handle]:
			w.failf("in order: dialog %s gave seq %d where %d belongs", m.Dialog, m.Seq, nextSeq[m.Handle])
		default:
			nextSeq[m.Handle]++
			hasEnded[m.Handle] = m.Type == messages.TypeEnd
			w.tally["consumed"]++
		}
	}
}
