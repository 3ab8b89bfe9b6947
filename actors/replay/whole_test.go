package replay

// Whole returns a moment that answers every question from the whole state.
func Whole(m *Moment) *Moment { return m.focused(wholeState) }

// PostsBeforeBacklog is how many posts a group must have had before any is left out of its state.
const PostsBeforeBacklog = postsBeforeBacklog
