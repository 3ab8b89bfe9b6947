package main

import (
	"slices"
	"strings"
	"testing"
)

func TestRatiosTakeThePeersBestMedian(t *testing.T) {
	rounds := func(a, b, c float64) []figure { return []figure{{PerSecond: a}, {PerSecond: b}, {PerSecond: c}} }
	got := figures{
		{parley, turnsOf(256, 1)}: rounds(60, 90, 30),
		{parley, turnsOf(4, 200)}: rounds(900, 900, 900),
		{parley, writesOf(256)}:   rounds(100, 100, 100),
		{redis, turnsOf(64, 1)}:   rounds(40, 45, 30),
		{redis, turnsOf(256, 1)}:  rounds(10, 500, 10),
		{redis, writesOf(256)}:    rounds(100, 100, 100),
	}.ratios()
	want := "---|\n" +
		"| turns, 256 handlers through `worker` | Redis | 60 | 40 | 1.50× | 1.50, 2.00, 1.00 | 2.5×: missed |\n" +
		"| state writes, 256 callers | Redis | 100 | 100 | 1.00× | 1.00, 1.00, 1.00 | 0.85×: met |\n"
	if !strings.HasSuffix(got, want) {
		t.Errorf("got\n%swant it to end in\n%s", got, want)
	}
}

func TestTheBareClientAndTheGoClientCountApart(t *testing.T) {
	got := figures{
		{parley, turnsOf(4, 200)}:     {{PerSecond: 150}},
		{parley, bareTurnsOf(4, 200)}: {{PerSecond: 300}},
		{postgres, turnsOf(2, 200)}:   {{PerSecond: 100}},
	}.ratios()
	want := "---|\n" +
		"| turns, batched | PostgreSQL | 150 | 100 | 1.50× | 1.50 | 2×: missed |\n" +
		"| the same from a bare client on plain JSON | PostgreSQL | 300 | 100 | 3.00× | 3.00 | 1.75×: met |\n"
	if !strings.HasSuffix(got, want) {
		t.Errorf("got\n%swant it to end in\n%s", got, want)
	}
}

func TestEveryGoalIsMeasured(t *testing.T) {
	for _, g := range goals {
		if !slices.ContainsFunc(parley.settings, g.ours) || !slices.ContainsFunc(g.peer.settings, g.theirs) {
			t.Errorf("%s against %s lacks a setting", g.title, g.peer.title)
		}
	}
}
