// Package capacity measures the real binary with much state, and over a long time:
//
//	go test ./scenarios/capacity -run - -bench . -benchtime 1x -timeout 1h [-size 100000]
//	go test ./scenarios/capacity -run Soak -v -timeout 1h -soak 20m
package capacity
