package broker

import (
	"maps"
	"slices"

	"github.com/parley/parley/messages"
)

// Admin is an operator's request, decoded and ready to run.
type Admin func(b *Broker, caller *Caller) *messages.Error

type adminDecoder func(data []byte) (Admin, *messages.Error)

var adminVerbs = map[messages.Verb]adminDecoder{
	messages.VerbApply:          command((*Broker).applyCatalog),
	messages.VerbDrop:           command((*Broker).drop),
	messages.VerbCatalog:        query((*Broker).showCatalog),
	messages.VerbStatus:         query((*Broker).status),
	messages.VerbGroups:         query((*Broker).listGroups),
	messages.VerbStates:         read((*Broker).listStates).decode,
	messages.VerbDialogs:        query((*Broker).listDialogs),
	messages.VerbPeek:           query((*Broker).peek),
	messages.VerbRecords:        query((*Broker).listRecords),
	messages.VerbStateList:      query((*Broker).listKeys),
	messages.VerbPause:          command((*Broker).pauseQueue),
	messages.VerbResume:         command((*Broker).resume),
	messages.VerbUnlock:         command((*Broker).unlockGroups),
	messages.VerbSkip:           command((*Broker).skip),
	messages.VerbEnd:            command((*Broker).endDialogs),
	messages.VerbRemove:         command((*Broker).removeGroups),
	messages.VerbSchedules:      query((*Broker).listSchedules),
	messages.VerbSchedulePause:  command((*Broker).pauseSchedule),
	messages.VerbScheduleResume: command((*Broker).resumeSchedule),
	messages.VerbScheduleFire:   command((*Broker).fireSchedule),
	messages.VerbDeadList:       query((*Broker).listDead),
	messages.VerbDeadShow:       afterCleanUp(query((*Broker).showDead)),
	messages.VerbDeadRedrive:    afterCleanUp(command((*Broker).redrive)),
	messages.VerbDeadDelete:     afterCleanUp(command((*Broker).deleteDead)),
}

// DecodeAdmin reads an operator's request. Any goroutine may call it.
func DecodeAdmin(verb messages.Verb, data []byte) (Admin, *messages.Error) {
	decode := adminVerbs[verb]
	if decode == nil {
		return nil, messages.UnknownChoice("admin verb", verb, slices.Sorted(maps.Keys(adminVerbs))...)
	}
	return decode(data)
}

// HandleAdmin runs an operator's request. A big one is answered once sweeps have finished it.
func (b *Broker) HandleAdmin(caller *Caller, request Admin) {
	var refusal *messages.Error
	if failure := b.run(func() { refusal = request(b, caller) }); failure != nil {
		refusal = b.internal(failure)
	}
	if refusal != nil {
		b.Refuse(caller, refusal)
	}
	b.mustRun(b.wake)
}

// command is a verb that answers by itself, unless it refuses at once.
func command[Request any](run func(*Broker, *Caller, *Request) *messages.Error) adminDecoder {
	return func(data []byte) (Admin, *messages.Error) {
		var request Request
		refusal := messages.DecodeRequest(data, &request)
		return func(b *Broker, caller *Caller) *messages.Error { return run(b, caller, &request) }, refusal
	}
}

// query is a verb that changes nothing.
func query[Request, Reply any](run func(*Broker, *Request) (*Reply, *messages.Error)) adminDecoder {
	return command(func(b *Broker, caller *Caller, request *Request) *messages.Error {
		reply, refusal := run(b, request)
		if refusal == nil {
			answer(b, caller, reply, 0)
		}
		return refusal
	})
}

// afterCleanUp holds a verb back until the unread messages that commits have set aside are dead letters.
func afterCleanUp(decode adminDecoder) adminDecoder {
	return func(data []byte) (Admin, *messages.Error) {
		request, refusal := decode(data)
		return func(b *Broker, caller *Caller) *messages.Error {
			if b.epoch == 0 || !b.dead.HasSetAside() {
				return request(b, caller)
			}
			b.jobs = append(b.jobs, func() bool {
				if b.dead.HasSetAside() {
					return false
				}
				if refusal := request(b, caller); refusal != nil {
					b.Refuse(caller, refusal)
				}
				return true
			})
			return nil
		}, refusal
	}
}

func (b *Broker) age(since int64) messages.Duration {
	if since == 0 {
		return 0
	}
	// A time may lie in the future, if the clock has been set back since.
	return messages.Duration(max(0, b.now-since))
}
