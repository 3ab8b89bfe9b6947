package cluster

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
)

func TestALeaderHasTheNodeMetricsOfTheAlertsAndTheDashboard(t *testing.T) {
	t.Parallel()
	var names []string
	for _, file := range []string{"prometheus-alerts.yml", "grafana-dashboard.json"} {
		content, err := os.ReadFile("../../docs/" + file)
		must(t, err)
		names = append(names, regexp.MustCompile(`\bparley_(node|replica)_\w+`).FindAllString(string(content), -1)...)
	}
	if len(names) == 0 {
		t.Fatal("they name no metric of a node")
	}
	s := startCluster(t, nodes.LoopbackHosts(t))
	load.Eventually(t, func(context.Context) error {
		_, page := s.Whole().Leader.GetAs(nodes.Token, "/metrics")
		for _, name := range names {
			if !strings.Contains(page, "# TYPE "+name+" ") {
				return fmt.Errorf("/metrics lacks %s", name)
			}
		}
		return nil
	})
}
