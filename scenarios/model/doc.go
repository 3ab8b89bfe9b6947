// Package model plays random requests, clock steps and restarts on a real broker, and compares
// every answer with that of a plain reference model of the protocol.
//
// The default run is short and has a fixed seed. For a long one with a new seed:
//
//	go test ./scenarios/model -rapid.checks=300 -rapid.seed=0
package model
