package benchmarks

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"testing"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/parley/parley/actors/workflow"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

// request is what a client in any language does.
func (s *site) request(ctx context.Context, subject string, payload []byte) ([]byte, error) {
	reply, err := s.conn.RequestWithContext(ctx, subject, payload)
	if err != nil {
		return nil, err
	}
	if reply.Header.Get("Nats-Service-Error") != "" {
		return nil, fmt.Errorf("refused: %s", reply.Data)
	}
	return reply.Data, nil
}

func BenchmarkNATS(b *testing.B) {
	row(b, "posts, 64 callers", func(b *testing.B, s *site) {
		s.measure(b, callers(64, 1, func(ctx context.Context, _ int) error {
			_, err := s.request(ctx, subjects.Post(service), small().JSON)
			return err
		}))
	})
	row(b, "turns, 64 callers", func(b *testing.B, s *site) {
		s.begin(b, 1000)
		var held [64]struct {
			Deliveries []struct {
				Tx       string
				State    int
				Messages []struct {
					Handle string
					Body   json.RawMessage
				}
			}
		}
		step := func(ctx context.Context, caller int, verb messages.Verb, payload []byte) error {
			reply, err := s.request(ctx, subjects.API(verb, service), payload)
			held[caller].Deliveries = nil
			if err != nil {
				return err
			}
			return json.Unmarshal(reply, &held[caller])
		}
		s.measure(b, callers(len(held), 1, func(ctx context.Context, caller int) error {
			for len(held[caller].Deliveries) == 0 {
				if err := step(ctx, caller, "receive", []byte(`{"wait":"1s"}`)); err != nil {
					return err
				}
			}
			d := held[caller].Deliveries[0]
			return step(ctx, caller, "commit", fmt.Appendf(nil,
				`{"tx":%q,"ops":[{"op":"set_state","value":%d},{"op":"send","handle":%q,"body":%s}],"next":{}}`,
				d.Tx, d.State+1, d.Messages[0].Handle, d.Messages[0].Body))
		}))
	})
}

func BenchmarkClient(b *testing.B) {
	row(b, "posts, 64 callers", func(b *testing.B, s *site) {
		s.measure(b, s.commits(64, 1, func(ops *client.Ops) { ops.Post(service, small()) }))
	})
	row(b, "turns by Receive and Consume, 64 callers", func(b *testing.B, s *site) {
		s.begin(b, 1000)
		s.measure(b, callers(64, 1, func(ctx context.Context, _ int) error {
			delivery, err := receive(ctx, s.client, "")
			if err == nil {
				_, err = s.client.Consume(ctx, delivery, func(ops *client.Ops) { bounce(ops, &delivery) })
			}
			return err
		}))
	})
}

func receive(ctx context.Context, c *client.Client, handle string) (messages.Delivery, error) {
	deliveries, err := c.Receive(ctx, messages.Receive{Handle: handle, Wait: messages.MaxWait})
	if len(deliveries) == 0 {
		return messages.Delivery{}, errors.Join(errors.New("nothing was delivered"), err)
	}
	return deliveries[0], nil
}

func BenchmarkWorker(b *testing.B) {
	for _, readers := range []int{8, 256} {
		row(b, fmt.Sprintf("turns, %d handlers", readers), func(b *testing.B, s *site) {
			s.begin(b, 1000)
			s.measure(b, s.turns(readers, bouncer))
		})
	}
}

type ball struct {
	Pad string `json:"pad"`
}

const ballType client.Type[ball] = "default"

type player struct{ *workflow.Turn[int] }

func (p player) Receive(c actor.Context) {
	if message, isBall := c.Message().(ball); isBall {
		p.State++
		p.Reply(ballType.New(message))
	}
}

func BenchmarkWorkflow(b *testing.B) {
	for _, groups := range []int{1000, 100_000} {
		row(b, fmt.Sprintf("turns, %d groups", groups), func(b *testing.B, s *site) {
			silent := func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }
			w := workflow.New(workflow.Config[int]{
				System:   actor.NewActorSystem(actor.WithLoggerFactory(silent)),
				Producer: func(turn *workflow.Turn[int]) actor.Actor { return player{turn} },
			})
			defer w.Close()
			workflow.Accept(w, ballType)
			s.begin(b, groups/2)
			s.measure(b, s.turns(256, w))
		})
	}
}

func (s *site) command(ctx context.Context, b *testing.B, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, process.Binary(b), append([]string{"--server", s.URL()}, args...)...)
	command.Stderr = os.Stderr
	return command
}

// answerLines, as an argument, makes the test binary a program for `parley work`. It first writes the
// argument after that as a line.
const answerLines = "answer-lines"

func answerEachLine() {
	fmt.Println(os.Args[len(os.Args)-1])
	for lines := json.NewDecoder(bufio.NewReader(os.Stdin)); ; {
		var delivery struct {
			Turn    int
			Message struct {
				Handle string
				Body   json.RawMessage
			}
		}
		if lines.Decode(&delivery) != nil {
			return
		}
		fmt.Printf(`{"turn":%d,"ops":[{"op":"send","handle":%q,"body":%s},{"op":"end","handle":%[2]q}]}`+"\n",
			delivery.Turn, delivery.Message.Handle, []byte(delivery.Message.Body))
	}
}

// The clients' CPU time has `parley work` in it, but not its programs.
func BenchmarkWork(b *testing.B) {
	const manyTurns = `{"max_turns":256}`
	for _, size := range []struct {
		name, firstLine string
		bytes, callers  int
	}{
		{"calls, 64 callers", "", 256, 64},
		{"calls, 64 callers, many turns at once", manyTurns, 256, 64},
		{"calls, 256 callers, many turns at once", manyTurns, 256, 256},
		{"calls of 1 MiB, 4 callers", "", mebibyte, 4},
	} {
		row(b, size.name, func(b *testing.B, s *site) {
			self, err := os.Executable()
			must(b, err)
			ctx := context.WithoutCancel(b.Context())
			work := s.command(ctx, b, "work", service, "--", self, answerLines, size.firstLine)
			must(b, work.Start())
			defer func() { must(b, errors.Join(work.Process.Signal(os.Interrupt), work.Wait())) }()
			s.clients = append(s.clients, work.Process.Pid)
			s.measure(b, s.calls(size.callers, size.bytes))
		})
	}
}

func BenchmarkCLI(b *testing.B) {
	row(b, "runs of post", func(b *testing.B, s *site) {
		s.measure(b, callers(1, 1, func(ctx context.Context, _ int) error {
			return s.command(ctx, b, "post", service, string(small().JSON)).Run()
		}))
	})
	for _, lines := range []int{10_000, 100_000} {
		row(b, fmt.Sprintf("post --lines, %d lines", lines), func(b *testing.B, s *site) {
			post := s.command(b.Context(), b, "post", service, "--lines")
			var bodies bytes.Buffer
			for range lines {
				bodies.Write(small().JSON)
				bodies.WriteByte('\n')
			}
			post.Stdin = &bodies
			post.Stderr = nil
			s.once(b, lines, func() {
				if said, err := post.CombinedOutput(); err != nil {
					b.Fatalf("%v: %s", err, said)
				}
			})
		})
	}
}
