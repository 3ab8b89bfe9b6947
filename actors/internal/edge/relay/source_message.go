package relay

import (
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/actors/internal/edge/inbound"
	"github.com/parley/parley/messages"
)

// read returns a message as a post, or nil if it is not for the service.
func (s *source) read(message *nats.Msg) *broker.Inbound {
	wanted := len(s.definition.Subjects) == 0 || catalog.Covers(s.definition.Subjects, message.Subject)
	if !wanted || isBookkeeping(message) {
		return nil
	}
	reader := inbound.Reader{Limits: s.Limits(), Catalog: s.Engine.Catalog(), Logger: s.Logger}
	return reader.Read(broker.Caller{Name: messages.FromSource, Client: s.name}, &s.definition, message)
}

// isBookkeeping reports whether a message is a delete marker, or the definition of a schedule,
// whose content the stream stores again when it is due.
func isBookkeeping(message *nats.Msg) bool {
	marker := len(message.Data) == 0 && message.Header.Get(server.JSMarkerReason) != ""
	return marker || message.Header.Get(server.JSSchedulePattern) != ""
}
