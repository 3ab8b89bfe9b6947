package broker

import (
	"cmp"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/jsonsize"
	"github.com/parley/parley/actors/internal/core/scheduler"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// ReadVerb is a verb of the read subjects.
type ReadVerb struct {
	// Request and Reply are its types, from which the HTTP API is described.
	Request, Reply reflect.Type

	decode adminDecoder
}

var readVerbs = map[messages.Verb]ReadVerb{
	messages.VerbGroup:  read((*Broker).readGroup),
	messages.VerbGroups: read((*Broker).readGroups),
	messages.VerbKeys:   read((*Broker).readKeys),

	messages.VerbRecords: read((*Broker).readRecords),
}

// ReadVerbs yields the verbs of the read subjects.
func ReadVerbs() iter.Seq2[messages.Verb, ReadVerb] { return maps.All(readVerbs) }

// DecodeRead is like [DecodeAdmin] for a question about what the caller's name holds.
func DecodeRead(verb messages.Verb, data []byte) (Admin, *messages.Error) {
	decode := readVerbs[verb].decode
	if decode == nil {
		return nil, messages.UnknownChoice("read verb", verb, slices.Sorted(maps.Keys(readVerbs))...)
	}
	return decode(data)
}

// read is a verb that changes nothing. Its size counts against the replies that wait for the journal,
// since any number of readers may ask for large states at once.
func read[Request, Reply any](run func(*Broker, string, *Request) (*Reply, int, *messages.Error)) ReadVerb {
	decode := command(func(b *Broker, caller *Caller, request *Request) *messages.Error {
		reply, size, refusal := run(b, caller.Name, request)
		if refusal == nil {
			answer(b, caller, reply, size)
		}
		return refusal
	})
	return ReadVerb{Request: reflect.TypeFor[Request](), Reply: reflect.TypeFor[Reply](), decode: decode}
}

func (b *Broker) readGroup(service string, request *messages.ReadGroup) (*messages.FoundGroup, int, *messages.Error) {
	if request.Group == "" {
		return nil, 0, messages.BadRequest.Errorf("group is missing")
	}
	if refusal := cmp.Or(b.checkService(service), messages.CheckID("group", request.Group)); refusal != nil {
		return nil, 0, refusal
	}
	if refusal := b.checkHome(service, request.Group); refusal != nil {
		return nil, 0, refusal
	}
	standing := b.scheduler.Look(group.Name{Owner: service, Name: request.Group})
	state := b.groupState(&standing, b.config.Limits.ReplyBytes())
	return &messages.FoundGroup{Found: b.holdsAnything(&standing), GroupState: state}, len(state.State), nil
}

// holdsAnything passes over a lock, and over state whose TTL has just run out.
func (b *Broker) holdsAnything(g *scheduler.Standing) bool {
	return g.Exists && (!b.groups.HasOnlyState(g.Name) || b.groups.LivingState(g.Name, b.now).Exists())
}

// groupState leaves out the state if the group would take more than maxBytes with it.
func (b *Broker) groupState(g *scheduler.Standing, maxBytes int) messages.GroupState {
	state := b.groups.LivingState(g.Name, b.now)
	shown := messages.GroupState{
		Version: state.Version, Status: b.groupStatus(g), Depth: g.Depth,
		ExpiresAt: events.Time(b.clock.Time(state.Deadline)),
	}
	shown.TooLarge = jsonsize.GroupState(g.Name.Name, &shown)+b.holdings.Size(state.Body) > maxBytes
	if !shown.TooLarge {
		shown.State = b.holdings.Read(state.Body)
	}
	return shown
}

func (b *Broker) readGroups(
	service string, request *messages.ReadGroups,
) (*messages.GroupStates, int, *messages.Error) {
	list := &messages.GroupStates{Groups: []messages.NamedGroupState{}, Brokers: b.catalog.Brokers(service)}
	pager, badPage := b.newPager(request.Page, &list.Paged)
	if refusal := cmp.Or(b.checkService(service), badPage, checkGroupStatus(request.Status)); refusal != nil {
		return nil, 0, refusal
	}
	pager.spend(jsonsize.Brokers(list.Brokers))
	candidates, refusal := b.candidates(service, request, pager)
	if refusal != nil {
		return nil, 0, refusal
	}
	wholePage := pager.bytesLeft
	for standing := range candidates {
		name := standing.Name.Name
		if !b.holdsAnything(&standing) || !matches(request.Status, b.groupStatus(&standing)) {
			continue
		}
		state := b.groupState(&standing, wholePage)
		if len(request.Where) > 0 && state.Version == 0 {
			continue
		}
		if !pager.take(name, jsonsize.GroupState(name, &state)) {
			break
		}
		list.Groups = append(list.Groups, messages.NamedGroupState{Group: name, GroupState: state})
	}
	return list, wholePage - pager.bytesLeft, nil
}

// candidates yields the groups that have a request's prefix and values, for as long as the page may look.
func (b *Broker) candidates(
	service string, request *messages.ReadGroups, pager *pager,
) (iter.Seq[scheduler.Standing], *messages.Error) {
	from := max(request.After, request.Prefix)
	mayLook := func(name string) bool { return strings.HasPrefix(name, request.Prefix) && pager.scan(name) }
	// Each may have to be read from the disk, and a reader must not hold up the workers.
	pager.scansLeft = max(pager.itemsLeft+1, messages.MaxScan/10)
	if len(request.Where) == 0 {
		return func(yield func(scheduler.Standing) bool) {
			for g := range b.scheduler.Groups(service, from) {
				if !mayLook(g.Name.Name) || !yield(g) {
					return
				}
			}
		}, nil
	}
	found, refusal := b.indexes.Find(service, request.Where, from)
	return func(yield func(scheduler.Standing) bool) {
		for name, hasAll := range found {
			if !mayLook(name) || hasAll && !yield(b.scheduler.Look(group.Name{Owner: service, Name: name})) {
				return
			}
		}
	}, refusal
}

func (b *Broker) readKeys(name string, request *messages.ReadKeys) (*messages.Keys, int, *messages.Error) {
	query := &messages.KeysQuery{Name: name, Prefix: request.Prefix, Page: request.Page}
	return b.pageOfKeys(query, b.catalog.Brokers(name))
}
