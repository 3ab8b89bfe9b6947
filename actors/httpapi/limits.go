package httpapi

import "time"

const (
	// smallBytes is the size up to which a body counts against no budget, as the bound on connections covers it.
	smallBytes = 16 << 10
	// maxLoginsAtOnce bounds the processor time that strangers can have NATS spend on hashing passwords.
	maxLoginsAtOnce = 2
	// loginTime is how long a login waits for its turn.
	loginTime = 5 * time.Second
	// replyTime is how long the broker may take beyond the wait or timeout that a request names.
	replyTime = 15 * time.Second
	idleTime  = 2 * time.Minute
	stopTime  = 5 * time.Second
	// signatureAge is how far the time in a signature may be from the present.
	signatureAge = 5 * time.Minute
)

// limits are those that tests lower.
type limits struct {
	connections int
	// links bounds the connections to NATS, one for each set of credentials.
	links int
	// heldBytes bounds the large bodies in memory: of requests, of signed webhooks and of replies, each.
	heldBytes int64
	// headerTime is for a request's headers to arrive, and transferTime for all of it, or for a response to leave.
	headerTime, transferTime time.Duration
}

var defaultLimits = limits{
	connections:  4096,
	links:        512,
	heldBytes:    64 << 20,
	headerTime:   5 * time.Second,
	transferTime: 30 * time.Second,
}
