package gateway

import (
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/parley/parley/messages"
)

// discovery returns the handlers by which `nats micro` finds the broker. The micro package would
// also subscribe to each endpoint, which loses the order between them.
func (g *Gateway) discovery() map[string]nats.MsgHandler {
	const name, protocolVersion = "parley", "1.0.0"
	identity := micro.ServiceIdentity{
		Name:     name,
		ID:       rand.Text(),
		Version:  protocolVersion,
		Metadata: map[string]string{"broker": g.Broker},
	}
	started := time.Now().UTC()
	handlers := map[string]nats.MsgHandler{}
	info := micro.Info{
		ServiceIdentity: identity,
		Type:            micro.InfoResponseType,
		Description:     "Parley broker " + g.Broker + ": dialogs and shared state",
	}
	for _, stats := range g.endpointStats() {
		info.Endpoints = append(info.Endpoints, micro.EndpointInfo{Name: stats.Name, Subject: stats.Subject})
	}
	for verb, describe := range map[micro.Verb]func() ([]byte, error){
		micro.PingVerb: func() ([]byte, error) {
			return json.Marshal(micro.Ping{ServiceIdentity: identity, Type: micro.PingResponseType})
		},
		micro.InfoVerb: func() ([]byte, error) { return json.Marshal(info) },
		micro.StatsVerb: func() ([]byte, error) {
			return json.Marshal(micro.Stats{
				ServiceIdentity: identity,
				Type:            micro.StatsResponseType,
				Started:         started,
				Endpoints:       g.endpointStats(),
			})
		},
	} {
		for _, scope := range [][2]string{{}, {name}, {name, identity.ID}} {
			subject, _ := micro.ControlSubject(verb, scope[0], scope[1]) // These are all valid.
			handlers[subject] = func(request *nats.Msg) {
				if reply, err := describe(); err == nil && g.safeReply(request.Reply) != "" {
					_ = request.Respond(reply) // Whoever asks will ask again.
				}
			}
		}
	}
	return handlers
}

func (g *Gateway) endpointStats() (all []*micro.EndpointStats) {
	for i, verb := range verbs[1:] {
		counts := &g.Stats.counts[i+1]
		stats := &micro.EndpointStats{
			Name:           verb.name,
			Subject:        g.prefix + verb.area + ".>",
			NumRequests:    int(counts.requests.Load()),
			NumErrors:      int(counts.refusals.Load()),
			ProcessingTime: time.Duration(counts.nanoseconds.Load()),
		}
		if verb.area == "api" {
			stats.Subject = messages.Subjects(g.Broker).API(messages.Verb(verb.name), ">")
		}
		if code := counts.lastCode.Load(); code != nil {
			stats.LastError = string(*code)
		}
		stats.AverageProcessingTime = stats.ProcessingTime / time.Duration(max(1, stats.NumRequests))
		all = append(all, stats)
	}
	return all
}
