// Package scale shows that the broker stays fair and in order with many groups and long queues.
// Its tests judge by order and counts on a manual clock, never by elapsed time. Its benchmarks time
// the real binary:
//
//	go test ./scenarios/scale -run - -bench Query -benchtime 1x -groups 2000000 -timeout 1h
//	go test ./scenarios/scale -run - -bench LimitedValues -benchtime 1x -values 100000 -turns 200000 -timeout 1h
package scale
