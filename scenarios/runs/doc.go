// Package runs tests what the command line tells of a durable function's runs.
package runs
