// Package rerun tests exports, reruns and forks against real brokers.
package rerun
