// Package interrupt turns signals into a clean stop.
package interrupt
