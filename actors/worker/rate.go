package worker

import "github.com/parley/parley/messages"

// A service's rate counts messages as they are delivered, and is meant for what the handler then does. So
// under a rate each delivery is one run of the handler, on one message, at once. Further messages would be
// handled later than the rate had spaced them, and a second run would not be counted at all.

// newRound has only its last run left under a rate, so that the next comes by way of the broker.
func newRound(delivery *messages.Delivery) collisions {
	if delivery.Rated {
		return collisions{runs: runsInARound - 1}
	}
	return collisions{}
}

// comesAgainByRate reports whether a turn that has to run again is to be let go for that.
func comesAgainByRate(tx *Tx) bool {
	return tx.Delivery.Rated && setbacks.add(tx, ranAgain).count <= maxRunsAgain
}
