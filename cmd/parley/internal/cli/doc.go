// Package cli is what every command works with: the global flags, the output, and requests to a broker.
package cli
