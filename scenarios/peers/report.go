package main

import (
	"fmt"
	"slices"
	"strings"
)

// figure is what `parley bench` or the driver prints. The driver takes no times, which would slow it.
type figure struct {
	PerSecond float64 `json:"per_second"`
	P50       float64 `json:"p50_ms"`
	P99       float64 `json:"p99_ms"`
}

type run struct {
	system  *system
	setting setting
}

// figures has one figure for each round.
type figures map[run][]figure

func (f figures) column(r run, field func(figure) float64) (values []float64) {
	for _, one := range f[r] {
		values = append(values, field(one))
	}
	return values
}

func (f figures) rates(r run) []float64 {
	return f.column(r, func(one figure) float64 { return one.PerSecond })
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (f figures) table(systems []*system) string {
	var text strings.Builder
	text.WriteString("| System | Workload | Per second | Lowest to highest | p50 ms | p99 ms |\n")
	text.WriteString("|---|---|--:|--:|--:|--:|\n")
	for _, s := range systems {
		for _, setting := range s.settings {
			r := run{s, setting}
			rates, times := f.rates(r), "|"
			if s == parley {
				p50 := median(f.column(r, func(one figure) float64 { return one.P50 }))
				p99 := median(f.column(r, func(one figure) float64 { return one.P99 }))
				times = fmt.Sprintf("%.2f | %.2f", p50, p99)
			}
			fmt.Fprintf(&text, "| %s | `%s` | %.0f | %.0f to %.0f | %s |\n",
				s.title, setting, median(rates), slices.Min(rates), slices.Max(rates), times)
		}
	}
	return text.String()
}

// fastest returns the rates of a system's best admitted setting, or none if it was not measured.
func (f figures) fastest(s *system, admits func(setting) bool) (best []float64) {
	for _, setting := range s.settings {
		rates := f.rates(run{s, setting})
		if rates != nil && admits(setting) && (best == nil || median(rates) > median(best)) {
			best = rates
		}
	}
	return best
}

func (f figures) ratios() string {
	var text strings.Builder
	text.WriteString("| Workload | Against | Parley, per second | Peer, per second | Ratio | By round | Goal |\n")
	text.WriteString("|---|---|--:|--:|--:|--:|---|\n")
	for _, g := range goals {
		ours, theirs := f.fastest(parley, g.ours), f.fastest(g.peer, g.theirs)
		if ours == nil || theirs == nil {
			continue
		}
		var byRound []string
		for round := range ours {
			byRound = append(byRound, fmt.Sprintf("%.2f", ours[round]/theirs[round]))
		}
		ratio, verdict := median(ours)/median(theirs), "met"
		if ratio < g.ratio {
			verdict = "missed"
		}
		fmt.Fprintf(&text, "| %s | %s | %.0f | %.0f | %.2f× | %s | %g×: %s |\n",
			g.title, g.peer.title, median(ours), median(theirs), ratio, strings.Join(byRound, ", "), g.ratio, verdict)
	}
	return text.String()
}
