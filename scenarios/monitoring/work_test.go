package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

// delivery is what parley work gives a handler.
type delivery struct {
	Turn    int
	Message messages.Message
	Trace   messages.Trace
}

// handlerAt serves a handler for parley work --url, which returns the rest of its answer.
func handlerAt(t *testing.T, handle func(delivery) string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var given delivery
		if err := json.NewDecoder(r.Body).Decode(&given); err != nil {
			t.Errorf("read a delivery: %v", err)
		}
		if header := r.Header.Get("traceparent"); header != given.Trace.Parent {
			t.Errorf("the request has the context %q, and its body %q", header, given.Trace.Parent)
		}
		_, _ = fmt.Fprintf(w, `{"turn":%d,%s}`, given.Turn, handle(given)) // The worker tells of a failure.
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func parley(s *process.Server, variables []string, arguments ...string) *exec.Cmd {
	command := s.Command(arguments...)
	command.Env = append(command.Env, variables...)
	return command
}

// drainOne posts a message, and returns what parley work says as it drains it, and the context of its turn.
func drainOne(t *testing.T, s *process.Server, variables ...string) (output string, turn messages.Trace, _ error) {
	t.Helper()
	_, err := client.New(s.Connect(), "shop").Do(t.Context(), func(ops *client.Ops) {
		ops.Post("a", client.Text("", "x"))
	})
	must(t, err)
	contexts := make(chan messages.Trace, 1)
	url := handlerAt(t, func(given delivery) string {
		contexts <- given.Trace
		return `"ops":[]`
	})
	said, err := parley(s, variables, "work", "a", "--drain", "--url", url).CombinedOutput()
	if len(contexts) > 0 {
		turn = <-contexts
	}
	return string(said), turn, err
}

func serveA(t *testing.T) *process.Server {
	t.Parallel()
	s := process.Serve(t)
	s.Apply(`{"services":{"a":{}}}`)
	return s
}

const endpointIs = "OTEL_EXPORTER_OTLP_ENDPOINT="

func TestWorkExportsItsLastSpansBeforeItExits(t *testing.T) {
	s := serveA(t)
	c := newCollector(t)
	for _, test := range []struct {
		variables []string
		service   string
	}{
		{[]string{endpointIs + c.overHTTP()}, "a"},
		{[]string{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + c.overHTTP() + "/v1/traces", "OTEL_SERVICE_NAME=own"}, "own"},
		{[]string{endpointIs + c.overGRPC(), "OTEL_EXPORTER_OTLP_PROTOCOL=grpc"}, "a"},
	} {
		output, turn, err := drainOne(t, s, test.variables...)
		if err != nil || len(c.spans) != 1 {
			t.Fatalf("with %q, %d spans have come: %v\n%s", test.variables, len(c.spans), err, output)
		}
		got := <-c.spans
		if got.attributes["service.name"] != test.service || got.traceparent() != turn.Parent {
			t.Errorf("with %q, the handler had %v, and the span is %v", test.variables, turn, got)
		}
	}
}

func TestWorkTracesNothingUnlessItIsToldTo(t *testing.T) {
	s := serveA(t)
	c := newCollector(t)
	endpoint := endpointIs + c.overHTTP()
	for _, variables := range [][]string{
		nil, {"OTEL_SERVICE_NAME=a", endpointIs + " "},
		{endpoint, "OTEL_SDK_DISABLED=true"}, {endpoint, "OTEL_TRACES_EXPORTER=none"},
	} {
		// A turn that is traced gives its handler a context, even if its message had none.
		output, turn, err := drainOne(t, s, variables...)
		if err != nil || turn.Parent != "" || len(c.spans) > 0 {
			t.Errorf("with %q, the turn has %v, and %d spans have come: %v\n%s",
				variables, turn, len(c.spans), err, output)
		}
	}
}

func TestWorkRefusesSettingsThatItCannotFollow(t *testing.T) {
	s := serveA(t)
	url := newCollector(t).overHTTP()
	for want, variables := range map[string][]string{
		"OTEL_EXPORTER_OTLP_ENDPOINT must be an http or https URL": {endpointIs + strings.TrimPrefix(url, "http://")},
		`OTEL_EXPORTER_OTLP_PROTOCOL is "thrift"`: {
			endpointIs + url, "OTEL_EXPORTER_OTLP_PROTOCOL=thrift",
		},
	} {
		output, _, err := drainOne(t, s, variables...)
		if err == nil || !strings.Contains(output, want) {
			t.Errorf("with %q, it says %q (%v); want %q", variables, output, err, want)
		}
	}
}

func TestWorkGoesOnWhileItsCollectorHangs(t *testing.T) {
	s := serveA(t)
	released := make(chan struct{})
	hangs := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-released }))
	defer hangs.Close()
	defer close(released)
	output, _, err := drainOne(t, s, endpointIs+hangs.URL)
	warned := strings.Contains(output, "cannot export spans")
	if err != nil || !warned || !strings.Contains(output, "Drained a in 1 turn") {
		t.Errorf("it says %q (%v)", output, err)
	}
}
