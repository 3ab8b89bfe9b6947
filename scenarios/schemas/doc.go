// Package schemas tests that a body which takes long to check holds up only its own caller.
package schemas
