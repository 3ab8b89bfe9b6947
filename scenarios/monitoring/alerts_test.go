package monitoring

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

func TestPromtoolPassesTheRulesAndTheMetrics(t *testing.T) {
	m := newMeter(t)
	promtool(t, "", "check", "rules", "--lint-fatal", alertsFile)
	promtool(t, m.MetricsPage(), "check", "metrics")
}

// scrape leaves out the disk's room, since that of the machine must not decide a test.
func (m meter) scrape() scrape {
	values := parse(m.t, m.MetricsPage())
	maps.DeleteFunc(values, func(name string, _ float64) bool { return strings.HasSuffix(name, "disk_free_bytes") })
	return values
}

func TestRealTroubleFiresItsAlerts(t *testing.T) {
	m := newMeter(t)
	m.Apply(`{"services":{"parks":{"max_attempts":1,"max_depth":1}}}`)
	healthy := m.scrape()

	m.Post("a", nil, "x")
	m.API(messages.VerbRollback, "a", messages.Rollback{Tx: m.receive("a", messages.Receive{}), GiveUp: true})
	oneLetter := m.scrape()

	m.Post("parks", nil, "x")
	m.API(messages.VerbRollback, "parks", messages.Rollback{Tx: m.receive("parks", messages.Receive{})})
	m.Advance(time.Hour)
	stuck := m.scrape()

	standby := scrape{"parley_leader": 0}
	runRuleTests(t,
		history("healthy", healthy, healthy, false).wantFiring(20),
		history("the first dead letter", healthy, oneLetter, false).wantFiring(0, "ParleyDeadLetters").wantFiring(11),
		history("a new leader's", standby, oneLetter, false).wantFiring(0, "ParleyDeadLetters").wantFiring(11),
		history("failing on", healthy, oneLetter, true).wantFiring(11, "ParleyDeadLetters", "ParleyAttemptsFail"),
		history("stuck", healthy, stuck, false).
			wantFiring(11, "ParleyGroupsParked", "ParleyMessagesWait", "ParleyNearQuota"),
		history("only a standby", healthy, standby, false).wantFiring(2, "ParleyNoLeader"),
		history("gone", healthy, nil, false).wantFiring(7, "ParleyNoLeader"),
		history("never there", nil, nil, false).wantFiring(0, "ParleyNoLeader"),
	)
}
