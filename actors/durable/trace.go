package durable

// beginUnderSpan begins a call, a sleep or a receive, whose request and timer then carry its span on. The span
// covers only the beginning, since the wait outlasts the turn and perhaps the process.
func (r *Run) beginUnderSpan(asked request, begin func(request) *step) *step {
	t := r.turn
	if t.tx == nil {
		return begin(asked)
	}
	_, endSpan := t.tx.StartStep(t.ctx, asked.id.name, 1)
	begun := begin(asked)
	endSpan(nil)
	return begun
}
