// Package capacity measures the real binary with more state than memory, and over a long time:
//
//	go test ./scenarios/capacity -run - -bench . -benchtime 1x -timeout 0 -items 2000000
//	go test ./scenarios/capacity -run Soak -v -timeout 1h -soak 20m
//
// docs/benchmarks.md describes the shapes, the phases and the flags.
package capacity
