package peers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
)

// Erasure asks a node to take out of its files what history no longer has. Nodes of different
// releases exchange it.
type Erasure struct {
	// ID tells a repeat from a new erasure.
	ID     string `json:"id"`
	DryRun bool   `json:"dry_run,omitzero"`
}

// Eraser carries an erasure out, and returns what it cannot reach.
type Eraser func(context.Context, Erasure) []messages.Unreached

// erasurePatience is longer than [Silence], since a node that erases is busy.
const erasurePatience = 5 * Silence

// eraseSubject names the process, since a node's name may not be valid in a subject, and two nodes may share it.
func (p *Peers) eraseSubject(process string) string { return p.memberSubject + ".ERASE." + process }

// erasureAnswer tells how an erasure stands.
type erasureAnswer struct {
	Done      bool                 `json:"done"`
	Unreached []messages.Unreached `json:"unreached,omitzero"`
}

// erasureJob is an erasure that is under way, or has ended.
type erasureJob struct {
	id        string
	stop      func()
	done      chan struct{}
	unreached []messages.Unreached
}

// ServeErasures answers the leaders' requests until stop is called. An erasure may take minutes, and a
// request or its answer may be lost, so a leader asks again and again. A new erasure ends the one before.
func (p *Peers) ServeErasures(erase Eraser) (stop func(), err error) {
	var mutex sync.Mutex
	var stopped bool
	job := &erasureJob{stop: func() {}}
	subscription, err := p.conn.Subscribe(p.eraseSubject(p.process), func(request *nats.Msg) {
		mutex.Lock()
		defer mutex.Unlock()
		var erasure Erasure
		if stopped || json.Unmarshal(request.Data, &erasure) != nil || erasure.ID == "" {
			return
		}
		if erasure.ID != job.id {
			job.stop()
			job = startErasure(erase, erasure)
		}
		answer, _ := json.Marshal(job.answer()) // Texts and numbers always encode.
		_ = request.Respond(answer)             // The leader asks again.
	})
	if err != nil {
		return nil, fmt.Errorf("listen for other nodes: %w", err)
	}
	return func() {
		_ = subscription.Unsubscribe() // It fails only if the connection is closed.
		mutex.Lock()
		defer mutex.Unlock()
		stopped = true
		job.stop()
	}, nil
}

func startErasure(erase Eraser, erasure Erasure) *erasureJob {
	job := &erasureJob{id: erasure.ID, done: make(chan struct{})}
	job.stop = background.Spawn(context.Background(), func(ctx context.Context) {
		defer close(job.done)
		job.unreached = erase(ctx, erasure)
	})
	return job
}

// answer waits a moment for the job's end.
func (j *erasureJob) answer() erasureAnswer {
	select {
	case <-j.done:
		return erasureAnswer{Done: true, Unreached: j.unreached}
	case <-time.After(BeatInterval):
		return erasureAnswer{}
	}
}

// Erase has another node carry an erasure out, and waits for as long as that answers.
func (p *Peers) Erase(ctx context.Context, node Heard, erasure Erasure) ([]messages.Unreached, error) {
	request, _ := json.Marshal(erasure) // A text and a flag always encode.
	for answered := time.Now(); time.Since(answered) < erasurePatience && ctx.Err() == nil; {
		asking, cancel := context.WithTimeout(ctx, Silence)
		reply, err := p.conn.RequestWithContext(asking, p.eraseSubject(node.Process), request)
		cancel()
		var answer erasureAnswer
		if err != nil || json.Unmarshal(reply.Data, &answer) != nil {
			background.Pause(ctx, BeatInterval)
			continue
		}
		if answer.Done {
			return answer.Unreached, nil
		}
		answered = time.Now()
	}
	return nil, cmp.Or(ctx.Err(), errors.New("it has stopped answering, or runs an older release"))
}
