package program_test

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/cmd/parley/internal/program"
	"github.com/parley/parley/messages"
)

func shell(t *testing.T, script string, config program.Config) *program.Program {
	t.Helper()
	config.Command = []string{"sh", "-c", script}
	config.Idle = cmp.Or(config.Idle, time.Hour)
	handler, err := program.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(handler.Close)
	return handler
}

// outcome gives the operations of a turn as JSON, or its error.
func outcome(ctx context.Context, handler worker.Handler, received ...messages.Message) string {
	endpoints := []messages.Endpoint{
		{Handle: "mine", Role: messages.Initiator},
		{Handle: "theirs", Role: messages.Target},
	}
	ops, err := worker.Rerun(ctx, handler, worker.Recording{
		Delivery: messages.Delivery{Group: "g", State: messages.JSON("7"), Messages: received, Endpoints: endpoints},
		Reads:    []worker.Read{{Key: "k", Value: messages.JSON("41"), Version: 3}},
	})
	if err == nil {
		var encoded []byte
		encoded, err = messages.Encode(ops)
		if err == nil {
			return string(encoded)
		}
	}
	return "failed: " + err.Error()
}

// asking returns a script that runs a command of shared state, and commits its result as the state.
func asking(command string) string {
	return `read -r l; echo '{"turn":1,"shared":{` + command + `}}'
		read -r l; printf '{"turn":1,"ops":[{"op":"set_state","value":%s}]}\n' "$l"`
}

func TestTurns(t *testing.T) {
	const set = `[{"op":"set_state","value":1}]`
	const answer = `{"turn":1,"ops":` + set + `}`
	plain := messages.Message{Type: "default", Handle: "theirs"}
	huge := messages.Message{Type: "default", Body: messages.Body{Text: new(strings.Repeat("a", 2<<20))}}
	for name, test := range map[string]struct {
		script, want string
		message      messages.Message
		config       program.Config
	}{
		"BOM and CRLF": {script: `read -r l; printf '\357\273\277\r\n` + answer + `\r\n'`, want: set},
		"no line end":  {script: `read -r l; printf '` + answer + `'`, want: set},
		"UTF-16": {
			script: `read -r l; printf '\377\376'; echo '` + answer + `' | iconv -t UTF-16LE`,
			want:   set,
		},
		"huge delivery": {
			script:  `[ $(head -n 1 | wc -c) -gt 2000000 ] && echo '` + answer + `'`,
			message: huge,
			want:    set,
		},
		"echoed at once": {script: `cat`, message: huge, want: "unknown field"},
		"endless line":   {script: `cat /dev/zero`, want: "the line is over"},
		"log on stdout":  {script: `read -r l; echo hello`, want: `wrote "hello": an answer is a JSON object`},
		"unknown field":  {script: `read -r l; echo '{"turn":1,"opps":[]}'`, want: `did you mean "ops"`},
		"other turn":     {script: `read -r l; echo '{"turn":2,"ops":[]}'`, want: `"turn", here 1`},
		"no verdict":     {script: `read -r l; echo '{"turn":1,"ops":null}'`, want: "exactly one"},
		"two verdicts":   {script: `read -r l; echo '{"turn":1,"ops":[],"rollback":{}}'`, want: "exactly one"},
		"rollback":       {script: `read -r l; echo '{"turn":1,"rollback":{"reason":"later"}}'`, want: "failed: later"},
		"release": {
			script: `read -r l; echo '{"turn":1,"rollback":{"reason":"v2","release":true}}'`,
			want:   "left to another worker: v2",
		},
		"release, later": {
			script: `read -r l; echo '{"turn":1,"rollback":{"release":true,"delay":"0s"}}'`,
			want:   `goes only with "reason"`,
		},
		"silent exit": {script: `read -r l`, want: "ended without an answer (exit status 0)"},
		"noisy crash": {script: `read -r l; seq 100000 >&2; exit 1`, want: "failed: exit status 1: 100000\n"},
		"orphan":      {script: `read -r l; sleep 600 & exit 1`, want: "exit status 1"},
		"never reads": {
			script:  `echo oops >&2`,
			message: huge,
			want:    "cannot start: it ended before it read its input (exit status 0): oops",
		},
		"shared state": {
			script: `read -r l; echo '{"turn":1,"shared":{"command":"try-get-value","key":"k"}}'; read -r l
				echo '{"turn":1,"ops":[{"op":"begin","to":"b"},{"op":"send","handle":"~op0","body":'$l'}]}'`,
			want: `"if_version":3},{"op":"begin","to":"b"},` +
				`{"op":"send","handle":"~op1","body":{"success":true,"value":41,"version":3}}]`,
		},
		"no ttl": {
			script: asking(`"command":"Increment","key":"k"`),
			want:   "failed: state_failed: Increment needs a ttl, such as 1h",
		},
		"over max": {
			script: asking(`"command":"Increment","key":"k","ttl":"1h","max":41`),
			want:   "failed: state_failed: Increment failed",
		},
		"over max, foreseen": {
			script: asking(`"command":"Increment","key":"k","ttl":"1h","max":41,"throw":false`),
			want:   `{"success":false,"reason":"out_of_range"`,
		},
		"present": {
			script: asking(`"command":"TryAdd","key":"k","value":1,"ttl":"1h"`),
			want:   `{"success":false,"reason":"present"`,
		},
		"bad command": {
			script: `read -r l; echo '{"turn":1,"shared":{"command":"get","key":"k"}}'; read -r l`,
			want:   "failed: bad_request",
		},
		"too many turns": {
			script: `echo '{"max_turns":1001}'; read -r l`,
			want:   `"max_turns" must be from 1 to 1000`,
		},
		"asks and answers": {script: `read -r l; echo '{"turn":1,"ops":[],"max_turns":2}'`, want: "a line to itself"},
		"many, crash": {
			script: `echo '{"max_turns":2}'; read -r l; echo no sku >&2; exit 1`,
			want:   "failed: exit status 1: no sku",
		},
		"many, never reads": {script: `echo '{"max_turns":2}'`, want: "cannot start"},
		"end": {
			script:  `exit 1`,
			message: messages.Message{Type: messages.TypeEnd, Handle: "mine"},
			want:    `[{"op":"end","handle":"mine"}]`,
		},
		"caller's error": {
			script:  `exit 1`,
			message: messages.Message{Type: messages.TypeError, Handle: "theirs"},
			want:    `[{"op":"end","handle":"theirs"}]`,
		},
		"own error": {
			script:  `exit 1`,
			message: messages.Message{Type: messages.TypeError, Handle: "mine"},
			want:    "pass --errors",
		},
		"handled error": {
			script:  `read -r l; echo '` + answer + `'`,
			config:  program.Config{Errors: true},
			message: messages.Message{Type: messages.TypeError, Handle: "mine"},
			want:    `"value":1},{"op":"end","handle":"mine"}]`,
		},
		"handled end": {
			script:  `read -r l; echo '` + answer + `'`,
			config:  program.Config{Ends: true},
			message: messages.Message{Type: messages.TypeEnd, Handle: "mine"},
			want:    `"value":1},{"op":"end","handle":"mine"}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if test.message.Type == "" {
				test.message = plain
			}
			got := outcome(t.Context(), shell(t, test.script, test.config), test.message)
			if !strings.Contains(got, test.want) {
				t.Errorf("got %s, want %s", messages.Clip(got, 500), test.want)
			}
		})
	}
}

func TestAProgramMayLeaveAfterEachTurn(t *testing.T) {
	handler := shell(t, `read -r l; echo '{"turn":1,"ops":[]}'`, program.Config{})
	for range 50 {
		if got := outcome(t.Context(), handler, messages.Message{Type: "default"}); got != "[]" {
			t.Fatal(got)
		}
	}
}

func TestASecondAnswerIsNotTheNextTurns(t *testing.T) {
	const answersTwice = `read -r l; echo '{"turn":1,"ops":[]}'; echo '{"turn":1,"ops":[]}'; read -r l`
	handler := shell(t, answersTwice, program.Config{})
	for _, want := range []string{"[]", "one last answer", "[]"} {
		if got := outcome(t.Context(), handler, messages.Message{Type: "default"}); !strings.Contains(got, want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestALaterMessageSeesTheState(t *testing.T) {
	handler := shell(t, `read -r l; echo '{"turn":1,"ops":[{"op":"set_state","value":8}]}'
		grep -qm1 '"state":8,' && echo '{"turn":2,"ops":[]}'`, program.Config{})
	got := outcome(t.Context(), handler, messages.Message{Type: "a"}, messages.Message{Type: "b"})
	if got != `[{"op":"set_state","value":8}]` {
		t.Error(got)
	}
}

func TestAnIdleProcessIsToldToEnd(t *testing.T) {
	said := make(chan string, 1)
	handler := shell(t, `read -r l; echo '{"turn":1,"ops":[]}'; read -r l || echo bye >&2`,
		program.Config{Idle: time.Millisecond, Stderr: func(line string) { said <- line }})
	if got := outcome(t.Context(), handler, messages.Message{Type: "a"}) + <-said; got != "[]bye" {
		t.Error(got)
	}
}

func TestACancelledTurnKillsTheProgram(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	config := program.Config{Stderr: func(string) { cancel(messages.LockLost) }}
	handler := shell(t, `trap '' TERM INT; echo up >&2; sleep 600`, config)
	if got := outcome(ctx, handler, messages.Message{Type: "a"}); !strings.Contains(got, "killed: lock_lost") {
		t.Error(got)
	}
}

func TestAMissingProgram(t *testing.T) {
	_, err := program.New(program.Config{Command: []string{"./missing"}})
	if !errors.Is(err, program.ErrCannotStart) || !errors.Is(err, os.ErrNotExist) {
		t.Error(err)
	}
}

func TestAFileThatIsNotOnThePath(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, test := range map[string]struct {
		mode os.FileMode
		want string
	}{
		"h.sh": {0o700, "; write ./h.sh"},
		"h.py": {0o600, "its interpreter first, or make it executable and write ./h.py"},
	} {
		if err := os.WriteFile(name, nil, test.mode); err != nil {
			t.Fatal(err)
		}
		_, err := program.New(program.Config{Command: []string{name}})
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Error(err)
		}
	}
}

func TestACrashNamesItsCauseFirst(t *testing.T) {
	for name, test := range map[string]struct{ before, cause, after string }{
		"Python": {
			before: "Traceback (most recent call last):\n  File \"h.py\", line 3\nKeyError: 'a'\n\n" +
				"During handling of the above exception, another exception occurred:\n\n" +
				"Traceback (most recent call last):\n  File \"h.py\", line 5\n",
			cause: "ValueError: no sku",
			after: "\nin this order\n",
		},
		"Node": {
			before: "/h.js:1\nthrow e\n^\n\n",
			cause:  "TypeError: no sku",
			after:  "\n    at f (/h.js:1:7)\n    at node:internal/main:2:3 {\n  code: 'X'\n}\n\nNode.js v22.1.0\n",
		},
		"Node, text": {
			before: "/h.js:1\nthrow 'no sku'\n^\n",
			cause:  "no sku",
			after:  "\n(Use `node --trace-uncaught ...` to show where the exception was thrown)\n\nNode.js v22.1.0\n",
		},
		"Go": {
			before: "starting\n",
			cause:  "panic: no sku",
			after: "\n\ngoroutine 1 [running]:\n" + strings.Repeat("main.f()\n\t/h.go:4 +0x1d\n", 500) +
				"exit status 2\n",
		},
		"plain, CRLF": {before: "starting\r\n", cause: "no sku", after: "\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("WORDS", test.before+test.cause+test.after)
			handler := shell(t, `read -r l; printf %s "$WORDS" >&2; exit 1`, program.Config{})
			got := outcome(t.Context(), handler, messages.Message{Type: "a"})
			first, rest, _ := strings.Cut(got, "\n")
			if first != "failed: exit status 1: "+test.cause || rest == "" || len(got) > messages.MaxReasonBytes {
				t.Errorf("got %d bytes: %s", len(got), messages.Clip(got, 500))
			}
		})
	}
}
