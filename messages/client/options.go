package client

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"unicode"

	"github.com/parley/parley/messages"
)

// Option adjusts a [Client], a [Reader] or an [Admin].
type Option func(*settings)

type settings struct {
	broker     string
	instance   string
	impatient  bool
	speaksJSON bool
}

// WithBroker picks a broker other than "main".
func WithBroker(name string) Option { return func(s *settings) { s.broker = name } }

// WithInstance sets the text by which history and lock listings know this caller. It defaults to
// the program, its build, the host and the process id.
func WithInstance(text string) Option {
	printable := strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
	return func(s *settings) { s.instance = messages.Clip(printable, messages.MaxNameBytes) }
}

// WithoutWaiting makes a request fail with [ErrNoBroker] at once if no broker is there, in place of
// waiting for one. A request that a broker may have seen is still sent again.
func WithoutWaiting() Option { return func(s *settings) { s.impatient = true } }

// WithJSON sends requests as JSON, which is slower than the binary encoding but can be read by whoever
// watches the traffic.
func WithJSON() Option { return func(s *settings) { s.speaksJSON = true } }

var thisInstance = sync.OnceValue(func() string {
	program := filepath.Base(os.Args[0])
	if build, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(build.Main.Version, "v") {
		program += "@" + build.Main.Version
	}
	host, _ := os.Hostname() // Without it, the rest still helps.
	return fmt.Sprintf("%s %s:%d", program, host, os.Getpid())
})
