package bench

import (
	"math/rand/v2"

	"github.com/parley/parley/messages"
)

const (
	padOpening = `{"pad":"`
	padClosing = `"}`
	emptyPad   = padOpening + padClosing
)

// randomBody returns a JSON object of a size, written over an earlier body unless that is nil.
// No two are alike, so neither one body nor a record of many compresses.
func randomBody(body messages.JSON, size int) messages.JSON {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	if body == nil {
		body = make(messages.JSON, size)
		copy(body, padOpening)
		copy(body[size-len(padClosing):], padClosing)
	}
	var bits uint64
	pad := body[len(padOpening) : size-len(padClosing)]
	for i := range pad {
		if i%8 == 0 {
			bits = rand.Uint64()
		}
		pad[i] = letters[bits%64]
		bits /= 64
	}
	return body
}
