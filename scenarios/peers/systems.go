package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// system is Parley or a peer.
type system struct {
	name  string
	title string
	// install makes it ready to run, and returns its version.
	install func(context.Context, *lab) (string, error)
	// start serves from an empty folder. Parley has none: `parley bench` starts its own broker.
	start func(ctx context.Context, l *lab, dir string) (*server, error)
	// settings are those that the ratios name, and those at which it is fastest.
	settings []setting
}

const (
	turns     = "turns"
	state     = "state"
	workflows = "workflows"
)

// setting is a workload with the flags that `parley bench` and the driver share.
type setting struct {
	workload                string
	dialogs, callers, batch int
	// bare is for Parley alone: its client is a NATS connection and a JSON library.
	bare bool
}

func turnsOf(handlers, batch int) setting     { return setting{turns, 1000, handlers, batch, false} }
func bareTurnsOf(handlers, batch int) setting { return setting{turns, 1000, handlers, batch, true} }
func writesOf(callers int) setting            { return setting{state, 1000, callers, 1, false} }
func runsOf(callers int) setting              { return setting{workflows, 1000, callers, 1, false} }

var oneDialog = setting{turns, 1, 1, 1, false}

func (s setting) flags() []string {
	flags := []string{"-n", strconv.Itoa(s.dialogs), "-c", strconv.Itoa(s.callers), "-b", strconv.Itoa(s.batch)}
	if s.bare {
		return append(flags, "--bare")
	}
	return flags
}

func (s setting) String() string {
	if s.workload != turns {
		return fmt.Sprintf("%s -c %d", s.workload, s.callers)
	}
	return "turns " + strings.Join(s.flags(), " ")
}

var (
	parley = &system{"parley", "Parley", buildParley, nil, []setting{
		oneDialog, turnsOf(256, 1), turnsOf(4, 200), turnsOf(8, 100), turnsOf(2, 500),
		bareTurnsOf(4, 200), bareTurnsOf(8, 100), writesOf(256), runsOf(256), runsOf(1000),
	}}
	redis = &system{"redis", "Redis", installRedis, startRedis, []setting{
		oneDialog, turnsOf(1, 1), turnsOf(64, 1), turnsOf(256, 1), writesOf(256),
	}}
	postgres = &system{"postgres", "PostgreSQL", installPostgres, startPostgres, []setting{
		oneDialog, turnsOf(4, 64), turnsOf(2, 200), turnsOf(4, 200), turnsOf(2, 500), writesOf(64),
	}}
	jetstream = &system{"jetstream", "JetStream", buildNATS, startJetStream, []setting{
		turnsOf(64, 1), turnsOf(256, 1),
	}}
	// Restate runs a handler for each dialog at once.
	restate = &system{"restate", "Restate", installRestate, startRestate, []setting{
		turnsOf(1000, 1), runsOf(256), runsOf(1000),
	}}

	peers = []*system{redis, postgres, jetstream, restate}
)

// goal is a ratio that Parley aims at. Each side counts with its fastest setting of those admitted.
type goal struct {
	title        string
	peer         *system
	ours, theirs func(setting) bool
	ratio        float64
}

var goals = []goal{
	{"turns, 256 handlers through `worker`", redis, only(turnsOf(256, 1)), anyTurns, 2.5},
	{"turns, batched", postgres, batchedTurns, anyTurns, 2},
	{"the same from a bare client on plain JSON", postgres, bareTurns, anyTurns, 1.75},
	{"state writes, 256 callers", redis, only(writesOf(256)), only(writesOf(256)), 0.85},
	{"turns, one handler", redis, oneHandler, oneHandler, 0.75},
	{"turns, one group a handler", restate, only(turnsOf(256, 1)), anyTurns, 20},
	{"turns, one group a handler", jetstream, only(turnsOf(256, 1)), anyTurns, 20},
	{"runs of a durable function with three steps", restate, anyRuns, anyRuns, 10},
}

func anyTurns(s setting) bool     { return s.workload == turns }
func anyRuns(s setting) bool      { return s.workload == workflows }
func batchedTurns(s setting) bool { return anyTurns(s) && s.batch > 1 && !s.bare }
func bareTurns(s setting) bool    { return s.bare }
func oneHandler(s setting) bool   { return anyTurns(s) && s.callers == 1 && s.batch == 1 }

func only(wanted setting) func(setting) bool { return func(s setting) bool { return s == wanted } }
