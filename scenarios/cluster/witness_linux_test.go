package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
)

func increment(key string) messages.StateCommand {
	const day = messages.Duration(24 * time.Hour)
	return messages.StateCommand{Command: messages.Increment, Key: key, Global: true, TTL: day}
}

// count increments a key, and returns its value.
func (s *site) count(key string, options ...client.Option) int {
	s.t.Helper()
	conn := s.Connect()
	defer conn.Close()
	result, err := client.New(conn, "witness", options...).State(patient(s.t), increment(key))
	must(s.t, err)
	value, err := strconv.Atoi(string(result.Value))
	must(s.t, err)
	return value
}

// longestPause does something while a client of each server commits. It returns, when they have all
// committed again, the longest that one of them went without a commit.
func (s *site) longestPause(during func()) (longest time.Duration) {
	const commitsAfter = 3
	s.t.Helper()
	var mutex sync.Mutex
	var begun sync.WaitGroup
	committing, ctx := errgroup.WithContext(patient(s.t))
	over, end := context.WithCancel(ctx)
	defer end()
	for range s.URLs {
		conn := s.Connect()
		defer conn.Close()
		caller := client.New(conn, "witness")
		begun.Add(1)
		committing.Go(func() error {
			_, err := caller.State(ctx, increment("pause"))
			begun.Done()
			for last, left := time.Now(), commitsAfter; err == nil && left > 0; last = time.Now() {
				time.Sleep(*pace / 4)
				if over.Err() != nil {
					left--
				}
				_, err = caller.State(ctx, increment("pause"))
				mutex.Lock()
				longest = max(longest, time.Since(last))
				mutex.Unlock()
			}
			return err
		})
	}
	begun.Wait()
	during()
	end()
	must(s.t, committing.Wait())
	return longest
}

// witness asks one node only, with no retries, and hears every answer.
type witness struct {
	*site
	conn    *nats.Conn
	answers *nats.Subscription
}

// witness connects to a node, and asks it these commands. It begins again if the connection breaks meanwhile,
// since a node starts its servers anew as it joins the others.
func (s *site) witness(n *nodes.Node, commands ...messages.StateCommand) *witness {
	s.t.Helper()
	w := &witness{site: s}
	load.Eventually(s.t, func(context.Context) (err error) {
		w.conn = nodes.Dial(s.t, n.ClientURL(), nats.NoReconnect())
		w.answers, err = w.conn.SubscribeSync(w.conn.NewInbox())
		if err != nil {
			return err
		}
		for _, command := range commands {
			if err := w.ask(command); err != nil {
				return err
			}
		}
		return w.conn.Flush()
	})
	return w
}

func (w *witness) ask(command messages.StateCommand) error {
	data, err := messages.Encode(command)
	if err != nil {
		return err
	}
	subject := messages.Subjects(messages.DefaultBroker).API(messages.VerbState, "witness")
	return w.conn.PublishRequest(subject, w.answers.Subject, data)
}

// values returns those of the successful answers that come within a while.
func (w *witness) values(within time.Duration) (values []int) {
	w.t.Helper()
	for deadline := time.Now().Add(within); ; {
		answer, err := w.answers.NextMsg(time.Until(deadline))
		var result messages.StateResult
		switch {
		case errors.Is(err, nats.ErrNoResponders):
		case err != nil:
			return values
		case messages.Decode(answer.Data, &result) == nil && result.Success:
			value, err := strconv.Atoi(string(result.Value))
			must(w.t, err)
			values = append(values, value)
		}
	}
}

// depose puts a leader out of touch. Once another has moved a key on, it asks the old one to read and
// to move that key, and checks that nothing is answered from the old state.
func (s *site) depose(leader *nodes.Node, strike, mend func()) {
	s.t.Helper()
	w := s.witness(leader)
	defer w.conn.Close()
	other := siteAt(s.t, []string{s.Others(leader)[0].ClientURL()})
	read := messages.StateCommand{Command: messages.TryGetValue, Key: "fence", Global: true}
	before := other.count("fence")
	load.Eventually(s.t, func(context.Context) error {
		must(s.t, w.ask(read))
		if values := w.values(100 * time.Millisecond); len(values) == 0 || values[0] != before {
			return fmt.Errorf("the witness reads %v, and not %d", values, before)
		}
		return nil
	})
	strike()
	// By two, so that the old leader's own increment falls short too.
	other.count("fence")
	latest := other.count("fence")
	w.values(time.Millisecond)
	for _, command := range []messages.StateCommand{read, increment("fence")} {
		must(s.t, w.ask(command))
		if values := w.values(500 * time.Millisecond); len(values) > 0 {
			s.t.Errorf("%s is out of touch, and answers %s with %v", leader.Name, command.Command, values)
		}
	}
	mend()
	s.Whole()
	for _, value := range w.values(100 * time.Millisecond) {
		if value < latest {
			s.t.Errorf("%s answers %d, after the key had reached %d", leader.Name, value, latest)
		}
	}
}

// expectNoService checks that a node neither reads nor writes.
func (s *site) expectNoService(n *nodes.Node) {
	s.t.Helper()
	read := messages.StateCommand{Command: messages.TryGetValue, Key: "pause", Global: true}
	w := s.witness(n, read, increment("pause"))
	defer w.conn.Close()
	if values := w.values(2 * time.Second); len(values) > 0 {
		s.t.Errorf("%s has no majority, and answers %v", n.Name, values)
	}
}
