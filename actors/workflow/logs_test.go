package workflow_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/actors/workflow"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

const secret = "4111-1111"

// record keeps all that is logged, and tells of each line.
type record struct {
	mutex sync.Mutex
	text  strings.Builder
	lines chan string
}

func (r *record) Write(line []byte) (int, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.lines <- string(line)
	return r.text.Write(line)
}

func (r *record) await(t *testing.T, want string) {
	t.Helper()
	for deadline := time.After(30 * time.Second); ; {
		select {
		case line := <-r.lines:
			if strings.Contains(line, want) {
				return
			}
		case <-deadline:
			t.Fatalf("%q was not logged", want)
		}
	}
}

// unwritable quotes itself when it cannot be encoded or decoded.
type unwritable string

func (u unwritable) MarshalText() ([]byte, error) {
	if u == "" {
		return nil, nil
	}
	return nil, errors.New(string(u))
}

func (*unwritable) UnmarshalText(text []byte) error { return errors.New(string(text)) }

type turn = workflow.Turn[unwritable]

func TestNoBodyOrStateReachesALog(t *testing.T) {
	nobody := func(c actor.Context) *actor.PID { return c.ActorSystem().NewLocalPID("nobody") }
	inChild := func(c actor.Context, act func(actor.Context)) {
		c.Send(c.Spawn(actor.PropsFromFunc(func(c actor.Context) {
			if _, told := c.Message().(bool); told {
				act(c)
			}
		})), true)
	}
	for name, test := range map[string]struct {
		act    func(*turn, actor.Context)
		state  string
		logged string
	}{
		"it has stopped itself": {act: func(_ *turn, c actor.Context) { c.Stop(c.Self()) }},
		"a panic":               {act: func(*turn, actor.Context) { panic(secret) }, logged: "logs_test.go"},
		"a panic between turns": {act: func(_ *turn, c actor.Context) {
			c.Send(c.Self(), errors.New(secret))
		}, logged: "between turns"},
		"a panic in Finally": {act: func(t *turn, _ actor.Context) {
			t.Finally(func(messages.Reply, error) { panic(secret) })
		}, logged: "Finally"},
		"a panic on reentry": {act: func(_ *turn, c actor.Context) {
			c.ReenterAfter(c.RequestFuture(nobody(c), secret, time.Minute), func(any, error) { panic(secret) })
		}, logged: "SUPERVISION"},
		"a send in vain":    {act: func(_ *turn, c actor.Context) { c.Send(nobody(c), secret) }, logged: "Type:string"},
		"a forward in vain": {act: func(_ *turn, c actor.Context) { c.Forward(nobody(c)) }, logged: "DeadLetter"},
		"a response":        {act: func(_ *turn, c actor.Context) { c.Respond(secret) }, logged: "DeadLetter"},
		"a child's panic": {act: func(_ *turn, c actor.Context) {
			inChild(c, func(actor.Context) { panic(secret) })
		}, logged: "SUPERVISION"},
		"a grandchild's mail": {act: func(_ *turn, c actor.Context) {
			inChild(c, func(c actor.Context) { inChild(c, func(c actor.Context) { c.Respond(secret) }) })
		}, logged: "DeadLetter"},
		"a state that does not encode": {act: func(t *turn, _ actor.Context) { t.State = secret }, logged: "encode"},
		"a state that does not decode": {state: secret, logged: "decode"},
		"a body that does not encode": {act: func(t *turn, _ actor.Context) {
			t.Post("s", client.Type[unwritable]("t").New(secret))
		}, logged: "encode"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := &record{lines: make(chan string, 1000)}
			logger := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
			withLogger := actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return logger })
			system := actor.NewActorSystem(withLogger)
			// So that it shows what a program's own subscriber would see.
			system.EventStream.Subscribe(func(event any) {
				if letter, dead := event.(*actor.DeadLetterEvent); dead {
					logger.Info("seen", "message", fmt.Sprintf("%+v", letter.Message))
				}
			})
			flow := workflow.New(workflow.Config[unwritable]{System: system, Producer: func(t *turn) actor.Actor {
				return actor.ReceiveFunc(func(c actor.Context) {
					switch message := c.Message().(type) {
					case string:
						test.act(t, c)
					case error:
						panic(message)
					}
				})
			}})
			defer flow.Close()
			workflow.Accept(flow, command)
			broker := parleytest.Start(t, parleytest.Services("s"))
			if test.state != "" {
				broker.Do("s", func(ops *client.Ops) { ops.SetState(test.state, client.Group("g")) })
			}
			for range 2 {
				broker.Post("s", command.New(secret), client.ToGroup("g"))
				broker.Drain(parleytest.Workers{"s": flow}, worker.WithLogger(logger))
			}
			log.await(t, test.logged)
			log.mutex.Lock()
			defer log.mutex.Unlock()
			if strings.Contains(log.text.String(), secret) {
				t.Errorf("the log is\n%s", &log.text)
			}
		})
	}
}
