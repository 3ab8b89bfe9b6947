package relay

import (
	"fmt"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// gapsAreLosses reports whether a stream skips a sequence only where it has lost a message. A
// schedule's definition removes itself when it fires.
func gapsAreLosses(from *stream) bool {
	return !from.removesOnAck() && !isFilteredMirror(from) && !from.info.Config.AllowMsgSchedules
}

// startIsLost reports whether what came before a stream's first message counts as lost.
func startIsLost(from *stream) bool {
	config := &from.info.Config
	if config.AllowMsgSchedules {
		// A definition that fires leaves a message, so it cannot empty the stream.
		return from.info.State.Msgs == 0 || config.MaxAge > 0 || config.MaxMsgs > 0 || config.MaxBytes > 0
	}
	return gapsAreLosses(from)
}

// isFilteredMirror reports whether a stream has the sequences of another, but only some of its messages.
func isFilteredMirror(from *stream) bool {
	mirror := from.info.Config.Mirror
	if mirror == nil {
		return false
	}
	filters := []string{mirror.FilterSubject}
	for _, transform := range mirror.SubjectTransforms {
		filters = append(filters, transform.Source)
	}
	return slices.ContainsFunc(filters, func(filter string) bool { return filter != "" && filter != allSubjects })
}

// missUpTo moves the cursor over messages that are gone.
func (s *source) missUpTo(sequence uint64) broker.Sourced {
	missed := fmt.Sprintf("messages %d to %d were removed from stream %s before source %s had read them",
		s.cursor.Sequence+1, sequence, s.definition.Stream, messages.Quote(s.name))
	s.moveCursor(sequence, events.Time(s.cursor.StoredAt))
	return broker.Sourced{Cursor: s.cursor, Missed: missed}
}

// goBack moves the cursor in a stream that is not the one that was read.
func (s *source) goBack(resumeAfter uint64, readUpTo time.Time) broker.Sourced {
	missed := fmt.Sprintf("stream %s was made anew or set back, so source %s goes on at its message %d; "+
		"any that the old one had after %d were not read",
		s.definition.Stream, messages.Quote(s.name), resumeAfter+1, s.cursor.Sequence)
	s.moveCursor(resumeAfter, readUpTo)
	return broker.Sourced{Cursor: s.cursor, Missed: missed}
}

// isCarriedOver reports whether the stream is the one that was read, or a copy that was restored.
func (s *source) isCarriedOver() bool {
	info := s.stream.info
	return s.cursor.CreatedAt == s.stream.created() || info.State.Msgs > 0 && info.State.FirstTime.Before(info.Created)
}
