package monitoring

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/load"
)

var (
	metricName = regexp.MustCompile(`\b(parley|process)_\w+`)
	// Only a cluster has these, so its tests look for them.
	nodeMetric = regexp.MustCompile(`\bparley_(node|replica)_`)
)

// useEverything returns scrapes from before and after some work on a broker with a source, a sink and a route.
func useEverything(t *testing.T) (before, after scrape) {
	m := newMeter(t)
	m.Apply(`{"services":{"far":{"brokers":["eu"]},"capped":{"max_depth":10}},
		"sources":{"web":{"stream":"WEB","subjects":["web.>"],"to":"b"}},"sinks":["events.>"]}`)
	before = parse(t, m.MetricsPage())
	m.Post("far", nil, "x")
	m.Post("a", nil, "x")
	m.commit("a", fmt.Sprintf(`{"tx":%q}`, m.receive("a", messages.Receive{})))
	m.commit("a", `{"tx":"1.999"}`) // It is refused.
	load.Eventually(t, func(context.Context) error {
		after = parse(t, m.MetricsPage())
		if after[`parley_route_depth{broker="eu",service="far"}`] != 1 {
			return fmt.Errorf("the metrics are %v", after)
		}
		return nil
	})
	return before, after
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func TestTheAlertsAndTheDashboardNameOnlyLiveMetrics(t *testing.T) {
	_, live := useEverything(t)
	exported := map[string]bool{}
	for series := range live {
		name, _, _ := strings.Cut(series, "{")
		exported[name] = true
	}
	for _, path := range []string{alertsFile, dashboardFile} {
		names := metricName.FindAllString(string(read(t, path)), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", path)
		}
		for _, name := range names {
			if !exported[name] && !nodeMetric.MatchString(name) {
				t.Errorf("%s names %s, which /metrics lacks", path, name)
			}
		}
	}
}

func TestEachQueryOfTheDashboardHasData(t *testing.T) {
	before, after := useEverything(t)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal(read(t, dashboardFile), &dashboard))
	variables := strings.NewReplacer("$job", "parley", "$service", ".+", "$__rate_interval", "5m")
	test := history("in use", before, after, true)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			expression := variables.Replace(target.Expr)
			query := queryTest{Query: "group(" + expression + ")", At: fmt.Sprint(quietMinutes+10, "m")}
			if !nodeMetric.MatchString(target.Expr) {
				query.Want = []sample{{"{}", 1}}
			}
			test.Queries = append(test.Queries, query)
		}
	}
	if len(test.Queries) == 0 {
		t.Fatal("the dashboard has no query")
	}
	runRuleTests(t, test)
}
