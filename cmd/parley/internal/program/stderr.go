package program

import (
	"bytes"
	"strings"
	"sync"
)

const (
	// tailBytes is more than a reason holds, since a long stack may follow the cause.
	tailBytes = 64 << 10
	// logLineBytes is where a line that does not end is passed on.
	logLineBytes = 64 << 10
)

// stderr passes a process's standard error on by lines, and keeps its end, where the cause of a
// crash is.
type stderr struct {
	forward func(line string)
	line    []byte

	mutex sync.Mutex
	tail  []byte
}

func (s *stderr) Write(data []byte) (int, error) {
	s.mutex.Lock()
	s.tail = append(s.tail, data...)
	s.tail = s.tail[max(0, len(s.tail)-tailBytes):]
	s.mutex.Unlock()
	for part := range bytes.Lines(data) {
		s.line = append(s.line, part...)
		if part[len(part)-1] == '\n' || len(s.line) >= logLineBytes {
			s.flush()
		}
	}
	return len(data), nil
}

func (s *stderr) flush() {
	if len(s.line) > 0 && s.forward != nil {
		s.forward(strings.TrimRight(string(s.line), "\r\n"))
	}
	s.line = s.line[:0]
}

func (s *stderr) forget() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.tail = s.tail[:0]
}

func (s *stderr) lastWords() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(s.tail), "?"))
}
