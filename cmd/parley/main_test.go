package main

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"parley": main})
}

// TestScripts runs the command as a user does. Beside testscript's own, a script has:
//
//	start NAME ARGS...   run parley in the background until its first line; a URL there sets NATS_URL
//	signal NAME SIGNAL   signal it and expect exit status 0; its output becomes stdout and stderr
//	await NAME TEXT      read its output up to a line with this text
//	paste PURPOSE        give a shell the command that the last output advised for this purpose
//	exits N ARGS...      run parley and expect this exit status
//	unread ARGS...       run parley into a pipe that nobody reads, and expect exit status 1
//	eventually RE ARGS...  run parley until its output matches
//	issue-credentials    write keys, certificates and credentials; see [issueCredentials]
//	nats-server FILE     start a NATS server with this configuration, and set NATS_URL
//	mute SUBJECT         take requests on a subject and answer none
//	unquote-bytes FILE   turn a file of one Go string literal into its bytes
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("XDG_CONFIG_HOME", env.WorkDir)
			// Until a script starts its broker, no command may reach one that runs on this machine.
			env.Setenv("NATS_URL", "nats://127.0.0.1:0")
			env.Setenv("PARLEY_HTTP", "127.0.0.1:0")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[backgrounds{}] = map[string]*background{}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"await":             await,
			"eventually":        eventually,
			"exits":             exits,
			"issue-credentials": issueCredentials,
			"mute":              mute,
			"nats-server":       natsServer,
			"paste":             paste,
			"signal":            signalAndWait,
			"start":             start,
			"unquote-bytes":     unquoteBytes,
			"unread":            unread,
		},
	})
}

type backgrounds struct{}

type background struct {
	command   *exec.Cmd
	output    *bufio.Reader
	firstLine string
	log       strings.Builder
}

func backgroundsOf(ts *testscript.TestScript) map[string]*background {
	running, _ := ts.Value(backgrounds{}).(map[string]*background)
	return running
}

func parleyIn(ts *testscript.TestScript, args []string) *exec.Cmd {
	//nolint:gosec,noctx // The script gives the arguments, and ends the process.
	command := exec.Command("parley", args...)
	command.Dir = ts.MkAbs(".")
	for _, name := range []string{"XDG_CONFIG_HOME", "NATS_URL", "PARLEY_HTTP", "GORACE", "GOCOVERDIR", "TMPDIR"} {
		command.Env = append(command.Env, name+"="+ts.Getenv(name))
	}
	return command
}

func start(ts *testscript.TestScript, _ bool, args []string) {
	b := &background{command: parleyIn(ts, args[1:])}
	b.command.Stderr = &b.log
	pipe, err := b.command.StdoutPipe()
	ts.Check(err)
	ts.Check(b.command.Start())
	ts.Defer(func() {
		_ = b.command.Process.Kill()
		_ = b.command.Wait()
	})
	b.output = bufio.NewReader(pipe)
	b.firstLine, err = b.output.ReadString('\n')
	if err != nil {
		ts.Fatalf("it ended (%v) before its first line: %s", b.command.Wait(), &b.log)
	}
	if url := regexp.MustCompile(`nats://([0-9.]+:\d+)`).FindStringSubmatch(b.firstLine); url != nil {
		ts.Setenv("NATS_URL", url[0])
		ts.Setenv("ADDRESS", url[1])
	}
	backgroundsOf(ts)[args[0]] = b
}

func signalAndWait(ts *testscript.TestScript, _ bool, args []string) {
	b := backgroundsOf(ts)[args[0]]
	ts.Check(b.command.Process.Signal(map[string]os.Signal{"INT": os.Interrupt, "TERM": syscall.SIGTERM}[args[1]]))
	_, err := b.output.WriteTo(ts.Stdout())
	ts.Check(err)
	err = b.command.Wait()
	_, logErr := ts.Stderr().Write([]byte(b.log.String()))
	ts.Check(errors.Join(err, logErr))
}

func await(ts *testscript.TestScript, _ bool, args []string) {
	b := backgroundsOf(ts)[args[0]]
	giveUp := time.AfterFunc(time.Minute, func() { _ = b.command.Process.Kill() })
	defer giveUp.Stop()
	for line := ""; !strings.Contains(line, args[1]); {
		var err error
		line, err = b.output.ReadString('\n')
		ts.Check(err)
	}
}

func paste(ts *testscript.TestScript, _ bool, args []string) {
	advice := regexp.MustCompile(args[0] + `: +(parley .*)`).FindStringSubmatch(ts.ReadFile("stdout"))
	if advice == nil {
		ts.Fatalf("nothing was advised for %q", args[0])
	}
	ts.Check(ts.Exec("bash", "-c", advice[1]))
}

func eventually(ts *testscript.TestScript, _ bool, args []string) {
	wanted := regexp.MustCompile("(?m)" + args[0])
	for giveUp := time.Now().Add(time.Minute); time.Now().Before(giveUp); time.Sleep(20 * time.Millisecond) {
		if ts.Exec("parley", args[1:]...) == nil && wanted.MatchString(ts.ReadFile("stdout")) {
			return
		}
	}
	ts.Fatalf("the output never matched %q", args[0])
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	expectExit(ts, args[0], ts.Exec("parley", args[1:]...))
}

func expectExit(ts *testscript.TestScript, want string, err error) {
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != want {
		ts.Fatalf("got %v, want exit status %s", err, want)
	}
}

func unread(ts *testscript.TestScript, _ bool, args []string) {
	reader, writer, err := os.Pipe()
	ts.Check(err)
	ts.Check(reader.Close())
	command := parleyIn(ts, args)
	command.Stdout = writer
	command.Stderr = ts.Stderr()
	expectExit(ts, "1", command.Run())
	ts.Check(writer.Close())
}

func mute(ts *testscript.TestScript, _ bool, args []string) {
	conn, err := nats.Connect(ts.Getenv("NATS_URL"))
	ts.Check(err)
	ts.Defer(conn.Close)
	_, err = conn.Subscribe(args[0], func(*nats.Msg) {})
	ts.Check(errors.Join(err, conn.Flush()))
}

func unquoteBytes(ts *testscript.TestScript, _ bool, args []string) {
	content, err := strconv.Unquote(strings.TrimSpace(ts.ReadFile(args[0])))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(content), 0o600))
}
