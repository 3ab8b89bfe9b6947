package relays

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

func (s *site) post(body string) error {
	_, err := s.orders.Do(s.ctx, func(ops *client.Ops) {
		ops.Post("orders", client.Text("", body), client.ToGroup("g"))
	})
	return err
}

func TestLimitsFollowMaxPayload(t *testing.T) {
	const maxPayload = 1 << 20
	s := newSite(t, func(o *server.Options) { o.MaxPayload = maxPayload })
	largest := strings.Repeat("x", maxPayload/4)
	if err := s.post(largest + "x"); !errors.Is(err, messages.TooLarge) {
		t.Errorf("a body above the limit got %v", err)
	}
	s.apply(webSource)
	for range 12 {
		s.publish("web.g", largest)
	}
	s.until(func(status *messages.Status) bool { return status.Messages == 12 })
	for left := 12; left > 0; {
		deliveries, err := s.orders.Receive(s.ctx, messages.Receive{Max: new(100)})
		must(t, err)
		left -= len(deliveries[0].Messages)
		_, err = s.orders.Consume(s.ctx, deliveries[0], nil)
		must(t, err)
	}
	s.expectDead()
}

func TestWithoutJetStream(t *testing.T) {
	s := newSite(t, func(o *server.Options) { o.JetStream = false })
	mustMention(t, s.tryApply(webSource), "has no JetStream")
	s.apply(`{"sinks":["events.>"]}`)
	s.emit("events.a", "1")
	s.held(1, "has no JetStream")
	must(t, s.post("1"))
	s.expect("g:1")
}

func TestOutsideNATSRestarts(t *testing.T) {
	s, _ := readTwo(t)
	stream := s.makeStream(eventStream)
	s.apply(`{"sinks":["events.>"]}`)
	s.stopNATS()
	s.startNATS()
	s.reconnected()
	s.emit("events.a", "1")
	s.publish("web.a", "3")
	s.expect("a:3")
	s.held(0, "")
	s.expectStored(stream, "1")
	s.expectDead()
}

func TestSecondBrokerUnderOneName(t *testing.T) {
	s := newSite(t)
	config := actors.Config{DataDir: t.TempDir(), NATS: s.connect(), Logger: testLogger(t)}
	_, err := actors.Start(s.ctx, config)
	mustMention(t, err, `a broker named "main" already answers`)

	config.Broker = "other"
	other, err := actors.Start(s.ctx, config)
	must(t, err)
	must(t, s.post("1"))
	must(t, other.Stop())
	s.expect("g:1")
}

func TestActivationComesAtStart(t *testing.T) {
	s := newSite(t)
	must(t, s.post("1"))
	s.stop()
	activations, err := s.conn.SubscribeSync(subjects.Activation("orders"))
	must(t, err)
	must(t, s.conn.Flush())
	s.config.Clock = actors.NewManualClock(time.Now().Add(time.Hour))
	s.start()
	_, err = activations.NextMsgWithContext(s.ctx)
	must(t, err)
}

// natsTool runs the nats command. Without it the test is skipped, except in CI.
func (s *site) natsTool(arguments ...string) string {
	s.t.Helper()
	connection := []string{"--no-context", "--server", s.nats.ClientURL()}
	command := exec.CommandContext(s.ctx, "nats", append(connection, arguments...)...)
	if command.Err != nil && os.Getenv("CI") == "" {
		s.t.Skip("this needs the nats command: go install github.com/nats-io/natscli/nats@v0.5.0")
	}
	output, err := command.CombinedOutput()
	if err != nil {
		s.t.Fatalf("nats %q: %v\n%s", arguments, err, output)
	}
	return string(output)
}

func TestNATSMicroShowsTheBroker(t *testing.T) {
	s := newSite(t)
	for _, service := range []string{"orders", "orders", "nobody"} {
		_, err := s.conn.RequestWithContext(s.ctx, subjects.Post(service), nil)
		must(t, err)
	}
	for command, want := range map[string]string{
		"micro ls":           `parley\W+1\.0\.0.*Parley broker main`,
		"micro info parley":  `parley\.main\.api\.commit\.>`,
		"micro stats parley": `post\W+3\W+1\W`,
	} {
		if output := s.natsTool(strings.Fields(command)...); !regexp.MustCompile(want).MatchString(output) {
			t.Errorf("nats %s does not show %s:\n%s", command, want, output)
		}
	}
}
