// Package monitoring tests what an operator sees: the metrics, the alerts and the dashboard under docs/,
// and the traces that parley work exports.
package monitoring
