package process

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience is how long a start or a stop may take before it counts as hung.
const patience = time.Minute

// Server is `parley serve` on a temporary folder and a free port. Its methods fail the test, so
// they belong on the test's goroutine.
type Server struct {
	tb      testing.TB
	config  Config
	dir     string
	address string
	httpURL string
	apiURL  string
	// running is nil while the server is down.
	running *exec.Cmd
}

// Config says how to run a server. Every field is optional.
type Config struct {
	// Binary defaults to this build's.
	Binary  string
	DataDir string
	// Host is an address of this machine, by default 127.0.0.1.
	Host string
	// Wrapper is a command that replaces itself with the server.
	Wrapper []string
	Flags   []string
}

// Serve starts a server with these extra flags, and returns when it takes requests. The end of the
// test kills it and, if the test failed, shows its log.
func Serve(tb testing.TB, flags ...string) *Server {
	tb.Helper()
	return ServeWith(tb, Config{Flags: flags})
}

// ServeOn is [Serve] on a data directory of the caller's choice.
func ServeOn(tb testing.TB, dataDir string, flags ...string) *Server {
	tb.Helper()
	return ServeWith(tb, Config{DataDir: dataDir, Flags: flags})
}

// ServeWith is [Serve] with every choice open.
func ServeWith(tb testing.TB, config Config) *Server {
	tb.Helper()
	if config.Binary == "" {
		config.Binary = Binary(tb)
	}
	if config.DataDir == "" {
		config.DataDir = filepath.Join(tb.TempDir(), "data")
	}
	s := &Server{tb: tb, config: config, dir: tb.TempDir(), address: cmp.Or(config.Host, "127.0.0.1") + ":0"}
	tb.Cleanup(func() {
		if s.running != nil {
			s.Kill()
		}
		if tb.Failed() {
			tb.Logf("log of parley serve:\n%s", s.Log())
		}
	})
	s.Start()
	return s
}

// URL returns the address for clients, which stays the same across restarts.
func (s *Server) URL() string { return "nats://" + s.address }

// HTTP returns the URL of the HTTP server, which changes at each start.
func (s *Server) HTTP() string { return s.httpURL }

// API returns the URL of the HTTP API, if a flag has asked for one.
func (s *Server) API() string { return s.apiURL }

// PID returns the process id of the running server.
func (s *Server) PID() int { return s.running.Process.Pid }

// DataDir returns the server's data directory.
func (s *Server) DataDir() string { return s.config.DataDir }

// Log returns what all of the server's runs have written to standard error.
func (s *Server) Log() string {
	s.tb.Helper()
	log, err := os.ReadFile(s.logPath())
	if err != nil {
		s.tb.Errorf("read the server's log: %v", err)
	}
	return string(log)
}

func (s *Server) logPath() string { return filepath.Join(s.dir, "log") }

// SetBinary chooses the build for later starts.
func (s *Server) SetBinary(path string) { s.config.Binary = path }

// Flags returns the extra flags.
func (s *Server) Flags() []string { return slices.Clone(s.config.Flags) }

// SetFlags replaces the extra flags for later starts.
func (s *Server) SetFlags(flags ...string) { s.config.Flags = flags }

// Start starts the server again after Kill or Stop, and returns when it takes requests.
func (s *Server) Start() {
	s.tb.Helper()
	if !s.StartWithin(patience) {
		s.tb.Fatalf("parley serve takes no requests after %s", patience)
	}
}

// StartWithin is Start that waits no longer than limit. If it returns false, the server is still
// starting, and can only be killed.
func (s *Server) StartWithin(limit time.Duration) bool {
	s.tb.Helper()
	if s.running != nil {
		s.tb.Fatal("parley serve is already running")
	}
	log, err := os.OpenFile(s.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	s.must(err)
	defer func() { _ = log.Close() }()

	serve := []string{"serve", "--json", "--http", "127.0.0.1:0", "--data", s.DataDir()}
	if !slices.Contains(s.config.Flags, "--nats") {
		serve = append(serve, "--listen", s.address)
	}
	words := slices.Concat(s.config.Wrapper, []string{s.config.Binary}, serve, s.config.Flags)
	command := exec.Command(words[0], words[1:]...)
	// A killed process never gets to report its races by its exit code, so it halts at the first.
	command.Env = append(os.Environ(), "GORACE=halt_on_error=1")
	command.Stderr = log
	stdout, err := command.StdoutPipe()
	s.must(err)
	s.must(command.Start())
	s.running = command

	firstLine := make(chan string, 1)
	go func() {
		// If the server ends first, the line is empty.
		line, _ := bufio.NewReader(stdout).ReadString('\n')
		firstLine <- line
		_, _ = io.Copy(io.Discard, stdout)
	}()
	select {
	case line := <-firstLine:
		s.readAddresses(line)
		return true
	case <-time.After(limit):
		return false
	}
}

func (s *Server) readAddresses(line string) {
	s.tb.Helper()
	var serving struct {
		URL  string `json:"url"`
		HTTP string `json:"http"`
		API  string `json:"api"`
	}
	if json.Unmarshal([]byte(line), &serving) != nil {
		s.tb.Fatalf("parley serve gave no address: its first line is %q", line)
	}
	_, s.address, _ = strings.Cut(serving.URL, "://")
	s.httpURL = serving.HTTP
	s.apiURL = serving.API
}

// Kill ends the server with SIGKILL. The test fails if it had already exited.
func (s *Server) Kill() {
	s.tb.Helper()
	if state := s.end(os.Kill); state.Exited() {
		s.tb.Errorf("parley serve had already ended: %s", state)
	}
}

// Abandon is Kill for a server that may have exited.
func (s *Server) Abandon() {
	s.tb.Helper()
	if s.running != nil {
		s.end(os.Kill)
	}
}

// Stop ends the server with SIGTERM. The test fails unless it exits with 0.
func (s *Server) Stop() {
	s.tb.Helper()
	if state := s.end(syscall.SIGTERM); !state.Success() {
		s.tb.Errorf("parley serve did not stop cleanly: %s", state)
	}
}

// Wait waits for the server to end by itself, and returns its exit status.
func (s *Server) Wait() int {
	s.tb.Helper()
	const noSignal = syscall.Signal(0)
	return s.end(noSignal).ExitCode()
}

// Restart is Stop and then Start.
func (s *Server) Restart() {
	s.tb.Helper()
	s.Stop()
	s.Start()
}

func (s *Server) end(signal os.Signal) *os.ProcessState {
	s.tb.Helper()
	command := s.running
	if command == nil {
		s.tb.Fatal("parley serve is not running")
	}
	s.running = nil
	defer killIfHung(command).Stop()
	// The process state tells all that these errors would.
	_ = command.Process.Signal(signal)
	_ = command.Wait()
	return command.ProcessState
}

func (s *Server) must(err error) {
	s.tb.Helper()
	if err != nil {
		s.tb.Fatalf("parley serve: %v", err)
	}
}

func killIfHung(command *exec.Cmd) *time.Timer {
	return time.AfterFunc(patience, func() { _ = command.Process.Kill() })
}
