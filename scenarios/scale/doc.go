// Package scale shows that the broker stays fair and in order with many groups and long queues.
// It judges by order and counts on a manual clock, never by elapsed time.
package scale
