package broker

import (
	"cmp"

	"github.com/parley/parley/messages"
)

// Pressure tells how short the broker is of disk.
type Pressure int

const (
	// NoPressure refuses nothing.
	NoPressure Pressure = iota
	// Tight holds sources back, whose messages can wait in their streams.
	Tight
	// Short refuses new work, but lets workers answer the work that waits.
	Short
	// Exhausted lets through only what takes no more room.
	Exhausted
)

// FollowDisk has the broker ask how its disk stands, at each call of [Broker.JudgeDisk].
func (b *Broker) FollowDisk(judge func(*Broker) Pressure) { b.diskJudge = judge }

// JudgeDisk brings the pressure up to date with the size of the state.
func (b *Broker) JudgeDisk() {
	if b.diskJudge != nil {
		b.disk = b.diskJudge(b)
	}
}

// keepsRefused reports whether a refused post without a reply subject may become a dead letter. Dead letters do not
// drain, so they stop at the same pressure as sources. The exception is a post that was refused for lack of space:
// it is kept until the disk is exhausted, while dead letters are at most half of the state.
func (b *Broker) keepsRefused(refusal *messages.Error) bool {
	if b.disk < Tight {
		return true
	}
	usage := b.holdings.TotalUsage()
	return b.disk <= Short && refusal.Code == messages.Full && usage.DeadLetters <= usage.Sum()/2
}

// checkDisk refuses what would take more room, if the pressure has reached this level.
func (b *Broker) checkDisk(level Pressure) *messages.Error {
	switch {
	case b.disk < level:
		return nil
	case b.config.Outside:
		return messages.Full.Errorf("the journal's NATS account is near its storage limit, or the leader's disk is " +
			"nearly full, so the broker takes no new work; make room there. Receiving, ending and removing still work")
	default:
		return messages.Full.Errorf("the broker's disk is nearly full, so it takes no new work; let workers drain " +
			"their queues, or free some space. Receiving, ending and removing still work")
	}
}

// checkDepth refuses a new dialog or post for a service that has reached its max_depth. It goes by the depth
// before the entry, so that a commit of any size can pass once the queue has drained.
func (b *Broker) checkDepth(service string) *messages.Error {
	limit := b.maxDepth(service)
	if limit == 0 || b.scheduler.Service(service).Depth < limit {
		return nil
	}
	return messages.Full.Errorf("service %s has reached its max_depth of %d, so it takes no new dialogs or posts "+
		"until its workers have caught up", messages.Quote(service), limit)
}

// checkPostDepth is [Broker.checkDepth] for a post, which a topic's subscribers take together or not at all.
func (b *Broker) checkPostDepth(to string) (refusal *messages.Error) {
	for _, service := range b.catalog.Receivers(to) {
		refusal = cmp.Or(refusal, b.checkDepth(service))
	}
	return refusal
}

// maxDepth returns 0 if a service has none.
func (b *Broker) maxDepth(service string) int {
	if limit := b.catalog.Declared().Services[service].MaxDepth; limit != nil {
		return *limit
	}
	return 0
}

// checkDepth lets a service's own workers through, who could otherwise never drain it. A tick passes too,
// as a timer does.
func (c *commit) checkDepth(service string) *messages.Error {
	if c.consumes() && service == c.caller.Name || c.caller.Name == messages.FromSchedule {
		return nil
	}
	return c.Broker.checkDepth(service)
}

// consumes reports whether the commit is a turn that takes messages away, or records its progress with one.
func (c *commit) consumes() bool {
	return c.grant != nil && c.grant.Held > 0 && (c.request.Consume == nil || *c.request.Consume > 0 || c.appends())
}

// mayGrowState reports whether an operation of a request may add to the state.
func mayGrowState(op *messages.Op, identity messages.Identity) bool {
	switch {
	case op.Kind == messages.OpEnd, op.Kind == messages.OpMove, op.Kind == messages.OpDropRecords, op.Cancel:
		return false
	case op.Kind == messages.OpSetState:
		return string(op.Value) != "null"
	case op.Kind == messages.OpState:
		// A receipt keeps the value that was read.
		return op.Command.SetsTTL() || !op.Command.Writes() && identity.ID != ""
	default:
		return true
	}
}

// checkGrowth decides whether the disk can take the current entry, which is complete except for its receipt. It
// returns whether to remember the request, or else a refusal that names an operation.
//
// What frees room always passes, and so does a turn that takes none: a pipeline could not drain otherwise.
func (b *Broker) checkGrowth(
	ops []messages.Op, identity messages.Identity, results []messages.Result, isTurn bool,
) (remember bool, refusal *messages.Error) {
	if b.disk < Short || isTurn && b.disk < Exhausted {
		return true, nil
	}
	b.dead.DiscardPending()
	growth := b.holdings.Growth()
	writesKey := false
	for i := range ops {
		writesKey = writesKey || ops[i].Kind == messages.OpState && ops[i].Command.Writes()
		if state := results[i].StateResult; state != nil && identity.ID != "" {
			growth += len(state.Value)
		}
	}
	if len(b.change.Events) == 0 && !writesKey {
		// It can be run again, so its repeat needs no receipt.
		return false, nil
	}
	if len(b.change.Events) == 0 && identity.ID != "" && b.disk == Exhausted {
		return false, b.checkDisk(Short)
	}
	if growth < 0 || growth == 0 && isTurn {
		return true, nil
	}
	for i := range ops {
		if mayGrowState(&ops[i], identity) {
			return false, atOp(i, b.checkDisk(Short))
		}
	}
	return true, nil
}

func (b *Broker) describeResources(status *messages.Status, resources bool) {
	if refusal := b.checkDisk(Short); refusal != nil {
		status.Full = refusal.Message
	}
	if resources {
		cache := b.tables.Stats()
		status.Resources = &messages.Resources{
			Memory: uint64(cache.Memory), MaxMemory: uint64(b.config.MaxMemory), LostPosts: b.lostPosts,
			State: b.holdings.TotalUsage(),
			Cache: messages.Cache{
				Limit: uint64(cache.Limit), Hits: cache.Hits, Misses: cache.Misses, Evictions: cache.Evictions,
				Written: cache.Written,
			},
		}
	}
	if b.config.Describe != nil {
		b.config.Describe(status)
	}
}
