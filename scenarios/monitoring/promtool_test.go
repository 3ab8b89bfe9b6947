package monitoring

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parley/parley/scenarios/internal/process"
	"github.com/parley/parley/scenarios/internal/tools"
)

const (
	alertsFile    = "../../docs/prometheus-alerts.yml"
	dashboardFile = "../../docs/grafana-dashboard.json"
)

func promtool(t *testing.T, input string, arguments ...string) {
	t.Helper()
	tools.Need(t, "promtool on PATH (it comes with Prometheus)", "promtool", "--version")
	tools.DependOn(t, alertsFile)
	command := exec.Command("promtool", arguments...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(arguments, " "), err, output)
	}
}

// scrape is the values of a page of metrics, by their names with labels.
type scrape = map[string]float64

func parse(t *testing.T, page string) scrape {
	t.Helper()
	values, err := process.ParseMetrics(page)
	must(t, err)
	return values
}

// These are the parts of a file for promtool test rules.
type (
	ruleTest struct {
		Name     string      `json:"name"`
		Interval string      `json:"interval"`
		Series   []series    `json:"input_series"`
		Queries  []queryTest `json:"promql_expr_test"`
	}
	series struct {
		Series string `json:"series"`
		Values string `json:"values"`
	}
	queryTest struct {
		Query string   `json:"expr"`
		At    string   `json:"eval_time"`
		Want  []sample `json:"exp_samples"`
	}
	sample struct {
		Labels string  `json:"labels"`
		Value  float64 `json:"value"`
	}
)

// quietMinutes is how long the first scrape of a history lasts.
const quietMinutes = 15

// history is a scrape each minute: the first for a quarter of an hour, and then the second. The
// counters that rise go on rising by as much each minute.
func history(name string, before, after scrape, keepRising bool) ruleTest {
	test := ruleTest{Name: name, Interval: "1m"}
	add := func(metric string) {
		values := fmt.Sprintf("_x%d", quietMinutes+1)
		if value, found := before[metric]; found {
			values = fmt.Sprintf("%f+0x%d", value, quietMinutes)
		}
		family, labels, _ := strings.Cut(strings.TrimSuffix(metric, "}"), "{")
		if value, found := after[metric]; found {
			var rise float64
			if keepRising && isCounter(family) {
				rise = value - before[metric]
			}
			values += fmt.Sprintf(" %f+%fx30", value, rise)
		}
		test.Series = append(test.Series, series{family + `{job="parley",instance="host",` + labels + "}", values})
	}
	for metric := range after {
		add(metric)
	}
	for metric := range before {
		if _, added := after[metric]; !added {
			add(metric)
		}
	}
	return test
}

func isCounter(family string) bool {
	return strings.HasSuffix(family, "_total") || strings.HasSuffix(family, "_bucket")
}

// wantFiring expects just these alerts, so many minutes after the second scrape.
func (r ruleTest) wantFiring(minutes int, alerts ...string) ruleTest {
	query := queryTest{
		Query: `group by (alertname) (ALERTS{alertstate="firing"})`, At: fmt.Sprint(quietMinutes+1+minutes, "m"),
	}
	for _, alert := range alerts {
		query.Want = append(query.Want, sample{fmt.Sprintf("{alertname=%q}", alert), 1})
	}
	r.Queries = append(r.Queries, query)
	return r
}

func runRuleTests(t *testing.T, tests ...ruleTest) {
	t.Helper()
	rules, err := filepath.Abs(alertsFile)
	must(t, err)
	// JSON is YAML.
	file, err := json.Marshal(struct {
		Rules []string   `json:"rule_files"`
		Tests []ruleTest `json:"tests"`
	}{[]string{rules}, tests})
	must(t, err)
	path := filepath.Join(t.TempDir(), "tests.yml")
	must(t, os.WriteFile(path, file, 0o600))
	promtool(t, "", "test", "rules", path)
}
