package relay

import (
	"context"
	"errors"
	"time"
)

// restorePatience is a little longer than NATS lets a restore stand still.
const restorePatience = 6 * time.Second

var errMayBeRestoring = errors.New("it is new, and is read once it has a new message or its restore has ended")

// extent is how far a stream reaches, and since when by its server's clock.
type extent struct {
	created int64
	last    uint64
	since   time.Time
}

// checkNotRestoring keeps a source out of a stream that may still be filling with old messages. NATS shows a stream
// from the start of its restore, and gives no sign of that. It would pass for one that was made anew or set back,
// and the rest of its messages would be read a second time.
func (s *source) checkNotRestoring(ctx context.Context) error {
	info := s.stream.info
	isReplaced := s.cursor.GetStream() == s.definition.Stream && s.cursor.CreatedAt != s.stream.created()
	if !isReplaced {
		return nil
	}
	if s.seen.created != s.stream.created() || s.seen.last != info.State.LastSeq {
		s.seen = extent{created: s.stream.created(), last: info.State.LastSeq, since: info.TimeStamp}
	}
	if info.TimeStamp.Sub(s.seen.since) > restorePatience {
		return nil
	}
	hasNew, err := s.stream.hasNewMessage(ctx)
	if err == nil && !hasNew {
		return errMayBeRestoring
	}
	return err
}

// hasNewMessage reports whether the first or last message was stored after the stream was made. A stream takes no
// publish until its restore has ended.
func (s *stream) hasNewMessage(ctx context.Context) (found bool, err error) {
	state := &s.info.State
	if state.Msgs == 0 || state.LastTime.Before(s.info.Created) {
		return false, nil
	}
	if !state.FirstTime.Before(s.info.Created) {
		return true, nil
	}
	// The last time may be that of a gap, to which a restore gives the present time.
	err = s.scan(ctx, allSubjects, state.LastSeq, state.LastSeq, func(last scanned) {
		found = !last.storedAt.Before(s.info.Created)
	})
	return found, err
}
