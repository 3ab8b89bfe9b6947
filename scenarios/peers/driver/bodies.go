package main

import "math/rand/v2"

const (
	bodyBytes  = 256
	padOpening = `{"pad":"`
	padClosing = `"}`
)

// newBody returns a body like those of `parley bench`: JSON that does not compress, and like no other.
func newBody() []byte {
	body := make([]byte, bodyBytes)
	copy(body, padOpening)
	copy(body[bodyBytes-len(padClosing):], padClosing)
	return refill(body)
}

func refill(body []byte) []byte {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	var bits uint64
	pad := body[len(padOpening) : bodyBytes-len(padClosing)]
	for i := range pad {
		if i%8 == 0 {
			bits = rand.Uint64()
		}
		pad[i] = letters[bits%64]
		bits /= 64
	}
	return body
}

func newBodies(count int) [][]byte {
	bodies := make([][]byte, count)
	for i := range bodies {
		bodies[i] = newBody()
	}
	return bodies
}
