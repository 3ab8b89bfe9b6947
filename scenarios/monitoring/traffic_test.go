package monitoring

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/process"
	"github.com/parley/parley/scenarios/internal/rig"
)

func TestMain(m *testing.M) { process.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// meter is a broker on a manual clock.
type meter struct {
	*rig.Rig
	t *testing.T
}

func newMeter(t *testing.T) meter {
	t.Helper()
	t.Parallel()
	m := meter{rig.New(t, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)), t}
	m.Apply(`{"services":{"a":{"max_attempts":3,"on_poison":"fail"},"b":{}}}`)
	return m
}

func (m meter) want(values map[string]float64) {
	m.t.Helper()
	all, err := process.ParseMetrics(m.MetricsPage())
	must(m.t, err)
	for name, want := range values {
		if got, found := all["parley_"+name]; !found || got != want {
			m.t.Errorf("%s is %v (there: %t); want %v", name, got, found, want)
		}
	}
}

func (m meter) commit(name, request string) messages.Reply {
	return m.API(messages.VerbCommit, name, messages.JSON(request))
}

func (m meter) receive(service string, request messages.Receive) string {
	return m.API(messages.VerbReceive, service, request).Deliveries[0].Tx
}

func TestSeriesAreThereBeforeTheirFirstEvent(t *testing.T) {
	m := newMeter(t)
	m.want(map[string]float64{
		`service_queued_total{service="a"}`:                        0,
		`service_consumed_total{service="a"}`:                      0,
		`service_failed_attempts_total{service="a"}`:               0,
		`service_dead_lettered_total{service="a"}`:                 0,
		`service_dead_lettered_total{service="parley/undeclared"}`: 0,
		`service_wait_seconds_count{service="a"}`:                  0,
		`service_turn_seconds_bucket{service="a",le="0.001"}`:      0,
		`requests_total{verb="call"}`:                              0,
		`request_duration_seconds_count{verb="call"}`:              0,
		`refusals_total{code="internal",verb="commit"}`:            0,
		`lost_posts_total`:                                         0,
	})
}

func TestWaitsAndTurnsAreTimed(t *testing.T) {
	m := newMeter(t)
	m.commit("b", `{"ops":[{"op":"post","to":"a","to_group":"g"},{"op":"post","to":"a","to_group":"g","delay":"1h"}]}`)
	m.Advance(time.Hour + 2*time.Second)

	// Neither a release nor a lock without messages is a turn.
	m.API(messages.VerbRollback, "a", messages.Rollback{Tx: m.receive("a", messages.Receive{}), Release: true})
	m.API(messages.VerbCommit, "a", messages.Commit{Tx: m.receive("a", messages.Receive{Group: "g", Max: new(0)})})

	tx := m.receive("a", messages.Receive{Max: new(2)})
	m.Advance(20 * time.Millisecond)
	if m.commit("a", `{"tx":"`+tx+`","ops":[{"op":"post","to":"b"},{"op":"post","to":"nobody"}]}`).Error == nil {
		t.Fatal("the commit was not refused")
	}
	m.API(messages.VerbCommit, "a", messages.Commit{Tx: tx})
	m.want(map[string]float64{
		`service_queued_total{service="a"}`:                   2,
		`service_queued_total{service="b"}`:                   0,
		`service_consumed_total{service="a"}`:                 2,
		`service_failed_attempts_total{service="a"}`:          0,
		`service_wait_seconds_count{service="a"}`:             2,
		`service_wait_seconds_sum{service="a"}`:               3604,
		`service_wait_seconds_bucket{service="a",le="1"}`:     0,
		`service_wait_seconds_bucket{service="a",le="2.5"}`:   1,
		`service_wait_seconds_bucket{service="a",le="21600"}`: 2,
		`service_turn_seconds_count{service="a"}`:             1,
		`service_turn_seconds_sum{service="a"}`:               0.02,
	})
}

func TestRollbacksAndLapsesAreFailedAttempts(t *testing.T) {
	m := newMeter(t)
	m.Post("a", nil, "x")
	m.API(messages.VerbRollback, "a", messages.Rollback{Tx: m.receive("a", messages.Receive{})})
	m.Advance(time.Minute)
	m.receive("a", messages.Receive{})
	m.Advance(time.Duration(messages.DefaultLock))
	m.Advance(time.Minute)
	m.want(map[string]float64{`service_dead_lettered_total{service="a"}`: 0})
	m.API(messages.VerbRollback, "a", messages.Rollback{Tx: m.receive("a", messages.Receive{})})
	m.want(map[string]float64{
		`service_failed_attempts_total{service="a"}`: 3,
		`service_dead_lettered_total{service="a"}`:   1,
		`service_consumed_total{service="a"}`:        0,
		`service_wait_seconds_count{service="a"}`:    0,
		`service_turn_seconds_count{service="a"}`:    3,
		`service_turn_seconds_sum{service="a"}`:      30,
	})
}

func TestDeadLettersAreCountedOnceAndStayCounted(t *testing.T) {
	m := newMeter(t)
	// So many are set aside, and become letters in steps.
	const unread = 2 * messages.MaxUnreadAtOnce
	m.commit("b", `{"ops":[{"op":"begin","to":"a"}`+strings.Repeat(`,{"op":"send"}`, unread)+`]}`)
	m.commit("a", `{"ops":[{"op":"end","handle":"~t1"},{"op":"post","to":"nobody"}]}`)
	m.want(map[string]float64{`service_dead_lettered_total{service="a"}`: 0})
	m.commit("a", `{"ops":[{"op":"end","handle":"~t1"}]}`)
	m.Advance(time.Second)
	rig.Admin[messages.Affected](m.Rig, messages.VerbDeadDelete, messages.JSON(`{"all":true}`))
	m.want(map[string]float64{
		`service_dead_lettered_total{service="a"}`: unread,
		`service_dead_letters{service="a"}`:        0,
	})
}

func TestNamesOutsideTheCatalogShareOneCounter(t *testing.T) {
	m := newMeter(t)
	for i := range 3 {
		m.commit("b", fmt.Sprintf(`{"ops":[{"op":"begin","to":"typo%d"},{"op":"send"}]}`, i))
	}
	m.want(map[string]float64{`service_dead_lettered_total{service="parley/undeclared"}`: 3})
	if strings.Contains(m.MetricsPage(), `_total{service="typo0"}`) {
		t.Error("a name that is not in the catalog has counters")
	}
}
