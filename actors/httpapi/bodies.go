package httpapi

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/parley/parley/messages"
)

// byteBudget bounds the memory that large bodies take together.
type byteBudget struct{ free atomic.Int64 }

func newByteBudget(bytes int64) *byteBudget {
	b := &byteBudget{}
	b.free.Store(bytes)
	return b
}

// share is the part of a budget that one body holds.
type share struct {
	budget *byteBudget
	bytes  int64
}

// growTo reports false if the budget is used up.
func (s *share) growTo(size int) bool {
	if size <= smallBytes {
		return true
	}
	more := int64(size) - s.bytes
	if s.budget.free.Add(-more) < 0 {
		s.budget.free.Add(more)
		return false
	}
	s.bytes = int64(size)
	return true
}

func (s *share) release() { s.budget.free.Add(s.bytes) }

// readBody grows its share as the body arrives, so that a length that is only declared holds no memory.
func readBody(r *http.Request, limit int, held *share) ([]byte, *failure) {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		refusal := messages.BadRequest.Errorf("send the body as it is, and not as %s", messages.Quote(encoding))
		return nil, &failure{refusal, http.StatusUnsupportedMediaType}
	}
	if r.ContentLength > int64(limit) {
		return nil, tooLarge(limit)
	}
	// The byte after the last shows where the body ends.
	most := limit + 1
	if r.ContentLength >= 0 {
		most = int(r.ContentLength) + 1
	}
	body := make([]byte, 0, min(most, smallBytes))
	for {
		count, err := r.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+count]
		switch {
		case len(body) > limit:
			return nil, tooLarge(limit)
		case errors.Is(err, io.EOF):
			return body, nil
		case err != nil:
			refusal := messages.BadRequest.Errorf("the body did not arrive whole, or in time")
			return nil, &failure{refusal, http.StatusRequestTimeout}
		case len(body) < cap(body):
			continue
		}
		size := min(most, 2*len(body))
		if !held.growTo(size) {
			return nil, refuse(messages.Busy.Errorf("too many large requests are under way; send this one again"))
		}
		body = append(make([]byte, 0, size), body...)
	}
}

func tooLarge(limit int) *failure {
	return refuse(messages.TooLarge.Errorf(
		"the request is over %d bytes long, which is more than the broker takes", limit))
}
