// Package goruntime tunes Go's collector, and profiles the process.
package goruntime
