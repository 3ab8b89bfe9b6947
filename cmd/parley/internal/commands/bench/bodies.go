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

// randomBody returns a JSON object of a size, made in the room of an earlier body or of nil.
// No two are alike, so neither one body nor a record of many compresses.
func randomBody(room messages.JSON, size int) messages.JSON {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	if room == nil {
		room = make(messages.JSON, size)
		copy(room, padOpening)
		copy(room[size-len(padClosing):], padClosing)
	}
	var bits uint64
	pad := room[len(padOpening) : size-len(padClosing)]
	for i := range pad {
		if i%8 == 0 {
			bits = rand.Uint64()
		}
		pad[i] = letters[bits%64]
		bits /= 64
	}
	return room
}
