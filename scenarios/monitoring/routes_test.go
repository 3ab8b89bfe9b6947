package monitoring

import (
	"context"
	"fmt"
	"testing"

	"github.com/parley/parley/scenarios/internal/load"
)

func TestARouteThatIsHeldUpFiresItsAlert(t *testing.T) {
	m := newMeter(t)
	m.Apply(`{"services":{"payments":{"brokers":["eu"]}}}`)
	healthy := m.scrape()

	m.Post("payments", nil, "x")
	var heldUp scrape
	load.Eventually(t, func(context.Context) error {
		heldUp = m.scrape()
		const labels = `{broker="eu",service="payments"}`
		if heldUp["parley_route_problem"+labels] != 1 || heldUp["parley_route_depth"+labels] != 1 {
			return fmt.Errorf("the metrics are %v", heldUp)
		}
		return nil
	})
	promtool(t, m.MetricsPage(), "check", "metrics")
	runRuleTests(t, history("held up", healthy, heldUp, false).wantFiring(2).wantFiring(6, "ParleyRouteBlocked"))
}
