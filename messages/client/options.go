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
	oneBroker  bool
	fallbacks  []string
	// marksTokens is for a client that [Client.At] has made for another broker.
	marksTokens bool
}

// WithBroker picks a broker other than "main".
func WithBroker(name string) Option { return func(s *settings) { s.broker = name } }

// WithFallbacks names brokers to ask where a service lives while the one entered is away. Without them, a
// program that starts in such a time cannot find the other brokers of a spread service.
func WithFallbacks(brokers ...string) Option { return func(s *settings) { s.fallbacks = brokers } }

// WithOneBroker keeps to the broker entered. Listings and commands then cover only its part of a spread service,
// and a request for another's part is refused with [messages.WrongBroker].
func WithOneBroker() Option { return func(s *settings) { s.oneBroker = true } }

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
