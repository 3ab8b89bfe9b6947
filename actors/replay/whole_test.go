package replay

// Whole returns a moment that answers every question from the whole state.
func Whole(m *Moment) *Moment { return m.focused(wholeState) }
