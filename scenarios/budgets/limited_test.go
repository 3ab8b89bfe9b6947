package budgets

import (
	"testing"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

func TestTheMetricsCountGroupsThatWaitForALimit(t *testing.T) {
	t.Parallel()
	s := process.Serve(t)
	s.Apply(`{"services":{"a":{"limits":[{"concurrent":1}]}}}`)
	a := client.New(s.Connect(), "a")
	must(t, failure(a.Do(t.Context(), func(ops *client.Ops) {
		for range 3 {
			ops.Post("a", client.Text("", "x"))
		}
	})))
	must(t, failure(a.Receive(t.Context(), messages.Receive{})))
	await(t, s, `parley_service_limited_groups{service="a"}`, 2)
	await(t, s, `parley_service_ready_groups{service="a"}`, 0)
}
