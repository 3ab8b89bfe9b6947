package simulation

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/messages"
)

// These start the reply subjects of two reads. That of a query goes on with a field and the value asked for.
const (
	scanSubject  = "scan"
	querySubject = "query"
)

// crowdState has two fields, and the crowd's index points now at one and now at the other.
func (w *world) crowdState() messages.JSON {
	return fmt.Appendf(nil, `{"m":%d,"n":%d}`, w.random.IntN(3), w.random.IntN(3))
}

// scanAndQuery reads all of the crowd's groups and, in the same step, those that its index has for a value.
func (w *world) scanAndQuery() func(*broker.Broker) {
	value := w.random.IntN(3)
	scan := w.decodeRead(`{"limit":10000}`)
	query := w.decodeRead(fmt.Sprintf(`{"limit":10000,"where":{"i":%d}}`, value))
	return func(b *broker.Broker) {
		field := strings.TrimPrefix(b.Catalog().Declared().Services[crowdName].Indexes["i"], "/")
		b.HandleAdmin(&broker.Caller{Name: crowdName, ReplyTo: scanSubject}, scan)
		replyTo := fmt.Sprintf(`%s"%s":%d`, querySubject, field, value)
		b.HandleAdmin(&broker.Caller{Name: crowdName, ReplyTo: replyTo}, query)
	}
}

func (w *world) decodeRead(request string) broker.Admin {
	read, refusal := broker.DecodeRead(messages.VerbGroups, []byte(request))
	if refusal != nil {
		w.failf("%s: %v", request, refusal)
	}
	return read
}

func (p *process) hearRead(message sent) {
	p.hearCrowd(p, message)
	var reply messages.GroupStates
	if json.Unmarshal(message.data, &reply) != nil || reply.Groups == nil {
		return // It was refused, or the store failed.
	}
	wanted, isQuery := strings.CutPrefix(message.to, querySubject)
	if !isQuery {
		p.scanned = reply.Groups
		return
	}
	want := slices.DeleteFunc(p.scanned, func(g messages.NamedGroupState) bool {
		return !strings.Contains(string(g.State), wanted)
	})
	if !reflect.DeepEqual(reply.Groups, want) {
		p.failf("an index answers as a scan does: for %s it has %v, and the scan %v", wanted, reply.Groups, want)
	}
	p.tally["group found by an index"] += len(want)
}
