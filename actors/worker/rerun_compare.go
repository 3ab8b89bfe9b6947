package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"

	"github.com/parley/parley/messages"
)

// Comparison is how a handler fares on a [PastTurn].
type Comparison struct {
	// Ops are what it would commit, unless Err tells why it fails.
	Ops []messages.Op
	Err error
	// Differences is empty if it does what was done. Otherwise it has a line for each operation or
	// failure: "- " before what is no more, and "+ " before what is new. Secret values are left out.
	// A committed turn with [NoOps] cannot be compared, so it always has a line that says so.
	Differences []string
}

// Rerun runs a handler on the turn, with no broker, and compares its operations with those
// recorded, or the first line of its failure. It does not check them against the catalog,
// but fails as before on the very operations that the broker refused.
func (t PastTurn) Rerun(ctx context.Context, handler Handler) Comparison {
	var c Comparison
	var effects []effect
	if t.Refused != 0 {
		// The worker had narrowed the turn down to the message at fault.
		t.Delivery.Messages = t.Delivery.Messages[:min(1, len(t.Delivery.Messages))]
	}
	c.Ops, c.Err = Rerun(ctx, handler, t.Recording)
	if c.Err == nil {
		effects, c.Err = t.judge(c.Ops)
		if c.Err != nil {
			c.Ops = nil
		}
	}
	if t.OpsKept == NoOps {
		c.Differences = append(c.Differences, "- operations that the journal does not have")
	}
	recorded, err := respell(&t, t.Ops)
	if err != nil {
		c.Differences = append(c.Differences, "- cannot have been committed: "+err.Error())
	}
	var then, now string
	if t.Outcome == Failed {
		then = "failed: " + firstLine(t.Failure)
	}
	if c.Err != nil {
		now = "failed: " + firstLine(messages.Clip(c.Err.Error(), messages.MaxReasonBytes))
	}
	removed, added := t.differ(recorded, effects)
	// An edit elsewhere in the file moves a panic to another line.
	if panicLine.ReplaceAllString(then, "$1") != panicLine.ReplaceAllString(now, "$1") {
		removed = withOutcome(removed, then)
		added = withOutcome(added, now)
	}
	for _, line := range removed {
		c.Differences = append(c.Differences, "- "+line)
	}
	for _, line := range added {
		c.Differences = append(c.Differences, "+ "+line)
	}
	return c
}

// checksum tells whether a handler still makes the operations that were refused. It is never 0. It
// leaves out the values of keys, which may be secret.
func checksum(ops []messages.Op) uint32 {
	sum := crc32.NewIEEE()
	for _, op := range ops {
		op.JSON, op.Value = canonical(op.JSON), canonical(op.Value)
		if op.Kind == messages.OpState {
			op.Value = nil
		}
		_, _ = io.WriteString(sum, spell(op)) // A hash takes every write.
	}
	return max(1, sum.Sum32())
}

// withoutTraces leaves out what differs at each run of a traced turn.
func withoutTraces(ops []messages.Op) []messages.Op {
	ops = slices.Clone(ops)
	for i := range ops {
		ops[i].Headers = ops[i].Headers.WithoutTrace()
	}
	return ops
}

func (t *PastTurn) judge(ops []messages.Op) ([]effect, error) {
	// Entries of formats 1 to 4 count the trace headers in.
	if t.Refused == checksum(withoutTraces(ops)) || t.Refused == checksum(ops) {
		return nil, errors.New(t.Failure)
	}
	given := make([]PastOp, len(ops))
	for i, op := range ops {
		if refusal := op.Validate(anySize); refusal != nil {
			return nil, fmt.Errorf("op %d: %w", i, refusal)
		}
		given[i].Op = op
	}
	return respell(t, given)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func withOutcome(lines []string, failure string) []string {
	return slices.Insert(lines, 0, cmp.Or(failure, string(Committed)))
}

// differ returns the effects that only one side has and, if the rest come in another order, those
// that have moved.
func (t *PastTurn) differ(then, now []effect) (removed, added []string) {
	if t.OpsKept == "" {
		// Such a case names the group that a dialog joined, unless that was the turn's.
		for _, side := range [][]effect{then, now} {
			for i := range side {
				side[i].Related = ""
			}
		}
	}
	pairs := pairUp(then, now)
	keptThen, keptNow := make([]bool, len(then)), make([]bool, len(now))
	if t.OpsKept == "" {
		for j := range now {
			keptNow[j] = t.mayChangeNothing(&now[j])
		}
	}
	// Writes of keys and states take effect together, so only the others have an order.
	ordered := slices.DeleteFunc(slices.Clone(pairs), func(p pair) bool { return now[p.now].isWrite() })
	before := slices.SortedFunc(slices.Values(ordered), func(a, b pair) int { return a.then - b.then })
	lastOf := map[string]int{}
	for _, p := range pairs {
		target := now[p.now].target()
		inOrder := !now[p.now].isWrite() || lastOf[target] <= p.then
		keptThen[p.then], keptNow[p.now] = inOrder, inOrder
		lastOf[target] = p.then
	}
	for i, p := range ordered {
		if p != before[i] {
			keptThen[p.then], keptNow[p.now] = false, false
		}
	}
	return spellOthers(then, keptThen), spellOthers(now, keptNow)
}

// mayChangeNothing tells the operations that a case need not have, unless it has [AllOps].
func (t *PastTurn) mayChangeNothing(e *effect) bool {
	onPost := func(message messages.Message) bool { return message.OneWay && message.Handle == e.Handle }
	return e.Cancel && !slices.Contains(t.Timers, e.Name) ||
		e.Kind == messages.OpMove && e.Group == "" ||
		e.Kind == messages.OpSetState && e.Group != "" ||
		e.Kind == messages.OpSend && slices.ContainsFunc(t.Delivery.Messages, onPost)
}

// pair has the indexes of a recorded effect, and of a new one that matches it.
type pair struct{ then, now int }

// pairUp also masks the new values of keys whose recorded values are masked.
func pairUp(then, now []effect) (pairs []pair) {
	alike := map[string][]int{}
	masked := map[keyID]bool{}
	for i := range then {
		target := then[i].target()
		alike[target] = append(alike[target], i)
		if then[i].masked {
			masked[keyID{then[i].Key, then[i].Global}] = true
		}
	}
	for j := range now {
		e := &now[j]
		candidates := alike[e.target()]
		given := fieldsOf(e.Op)
		if at := slices.IndexFunc(candidates, func(i int) bool { return then[i].matches(given) }); at >= 0 {
			pairs = append(pairs, pair{candidates[at], j})
			alike[e.target()] = slices.Delete(candidates, at, at+1)
		}
		e.masked = e.masked || e.Kind == messages.OpState && masked[keyID{e.Key, e.Global}]
	}
	return pairs
}

func (e *effect) isWrite() bool { return e.Kind == messages.OpState || e.Kind == messages.OpSetState }

// target names what an effect acts on. It is the same for effects that may match.
func (e *effect) target() string {
	return fmt.Sprintf("%s %q %q %q %q %t", e.Kind, e.Handle, e.To, e.Group, e.Key, e.Global)
}

func spellOthers(effects []effect, kept []bool) (lines []string) {
	for i, e := range effects {
		if kept[i] {
			continue
		}
		if e.masked && (e.source.Value != nil || e.lacks(FieldValue)) {
			e.source.Value = messages.JSON(`"(secret)"`)
		}
		if e.Kind == messages.OpState {
			e.source.IfVersion = nil
			e.source.IfValue = nil
		}
		lines = append(lines, spell(e.source))
	}
	return lines
}

// fields holds those of an operation that are set, by their names on the wire.
type fields map[string]messages.JSON

func fieldsOf(op messages.Op) (found fields) {
	if spelled := spell(op); messages.Decode([]byte(spelled), &found) != nil {
		return fields{"op": messages.JSON(spelled)}
	}
	return found
}

// matches reports whether a recorded effect is that of an operation.
func (e *effect) matches(given fields) bool {
	if e.fields == nil {
		e.fields = fieldsOf(e.Op)
	}
	for _, side := range []fields{e.fields, given} {
		for name := range side {
			// The forms of a body are body, body_text and body_base64.
			excused := e.lacks(name) || e.lacks(FieldBody) && strings.HasPrefix(name, FieldBody) ||
				given[name] == nil && slices.Contains(e.Defaults, name)
			if !excused && !slices.Equal(e.fields[name], given[name]) {
				return false
			}
		}
	}
	return true
}

func spell(op messages.Op) string {
	encoded, err := messages.EncodeSorted(op)
	if err != nil {
		return fmt.Sprintf("%s, which cannot be encoded: %v", op.Kind, err)
	}
	return string(encoded)
}
