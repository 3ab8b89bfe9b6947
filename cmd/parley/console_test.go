package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/cmd/parley/internal/webserver"
	"github.com/parley/parley/messages"
)

// webCommand is a running command that serves a console.
type webCommand struct {
	*testing.T
	url, password, host string
	// stop expects a clean end, and returns all that the command printed and logged.
	stop func() string
}

func (w *webCommand) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func startWeb(t *testing.T, args ...string) *webCommand {
	w := &webCommand{T: t}
	var log strings.Builder
	command := exec.CommandContext(t.Context(), "parley", append(args, "--json", "--http", "127.0.0.1:0")...)
	command.Stderr = &log
	command.Env = []string{"XDG_CONFIG_HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir(), "GORACE=atexit_sleep_ms=0"}
	pipe, err := command.StdoutPipe()
	w.check(err)
	w.check(command.Start())
	lines := bufio.NewScanner(pipe)
	for w.url == "" {
		if !lines.Scan() {
			t.Fatalf("it ended (%v) without an address: %s", command.Wait(), &log)
		}
		var printed map[string]string
		w.check(messages.Decode(lines.Bytes(), &printed))
		w.url = printed["http"] + printed["console"]
		w.password = printed["password"]
	}
	w.stop = func() string {
		w.check(command.Process.Signal(os.Interrupt))
		if err := command.Wait(); err != nil {
			t.Errorf("%v: %s", err, &log)
		}
		return lines.Text() + log.String()
	}
	return w
}

// expect posts if it has a body, and returns the reply.
func (w *webCommand) expect(status int, path, body string) string {
	w.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(w.Context(), method, w.url+path, strings.NewReader(body))
	w.check(err)
	request.Host = w.host
	request.SetBasicAuth("anyone", w.password)
	response, err := http.DefaultClient.Do(request)
	w.check(err)
	reply, err := io.ReadAll(response.Body)
	w.check(err)
	w.check(response.Body.Close())
	if response.StatusCode != status {
		w.Fatalf("%s: got %d %s; want %d", path, response.StatusCode, reply, status)
	}
	return string(reply)
}

func (w *webCommand) await(path, text string) {
	w.Helper()
	ticker := time.NewTicker(50 * time.Millisecond)
	start := time.Now()
	defer ticker.Stop()
	for now := range ticker.C {
		if reply := w.expect(http.StatusOK, path, ""); strings.Contains(reply, text) {
			return
		} else if now.Sub(start) > time.Minute {
			w.Fatalf("%s never had %s: %s", path, text, reply)
		}
	}
}

func TestTheConsolePointsCallersOfTheAPIToItsAddress(t *testing.T) {
	t.Parallel()
	w := startWeb(t, "serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0")
	defer w.stop()
	if reply := w.expect(http.StatusNotFound, "/v1/post/orders", "{}"); !strings.Contains(reply, "--api") {
		t.Errorf("it answers: %s", reply)
	}
}

func TestTheConsoleNeedsATokenWhereNATSHasUsers(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	config := filepath.Join(t.TempDir(), "nats.conf")
	given := filepath.Join(t.TempDir(), "password")
	setup := webCommand{T: t}
	setup.check(os.WriteFile(config, []byte(`authorization { user: a, password: b }`), 0o600))
	setup.check(os.WriteFile(given, []byte("\uFEFFopen sesame\r\n"), 0o600))
	serve := []string{
		"serve", "--data", data, "--listen", "127.0.0.1:0", "--nats-config", config, "--log-level", "debug",
	}

	w := startWeb(t, serve...)
	w.expect(http.StatusOK, "/metrics", "")
	if reply := w.expect(http.StatusUnauthorized, "/api/status", ""); !strings.Contains(reply, webserver.TokenFile) {
		t.Errorf("it asks: %s", reply)
	}
	w.expect(http.StatusUnauthorized, "/api/resume", "{}")
	token, err := webserver.ReadPassword(filepath.Join(data, webserver.TokenFile))
	w.check(err)
	info, err := os.Stat(filepath.Join(data, webserver.TokenFile))
	w.check(err)
	if output := w.stop(); strings.Contains(output, token) || info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file has the mode %s, and the output is %s", info.Mode(), output)
	}

	w = startWeb(t, serve...)
	w.password = token
	w.expect(http.StatusOK, "/api/status", "")
	w.stop()

	w = startWeb(t, append(serve, "--http-password-file", given)...)
	w.password = token
	w.expect(http.StatusUnauthorized, "/api/status", "")
	w.password = "open sesame"
	w.expect(http.StatusOK, "/api/status", "")
	w.stop()
}

func TestTheConsoleOfAStoppedBrokerOnlyReads(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	w := startWeb(t, "serve", "--data", data, "--listen", "127.0.0.1:0", "--broker", "east")
	w.await("/api/status", `"broker":"east"`)
	w.stop()

	w = startWeb(t, "console", "--data", data, "--http-host", "parley.example:8443")
	w.host = "parley.example:8443"
	w.await("/api/status", `"broker":"east"`)
	w.await("/api/timeline", `"read_only":true`)
	w.expect(http.StatusForbidden, "/api/resume", `{"service":"orders"}`)
	w.password = ""
	if reply := w.expect(http.StatusUnauthorized, "/api/status", ""); !strings.Contains(reply, "has printed") {
		t.Errorf("it asks: %s", reply)
	}
	w.stop()
}

func TestTheDemoHasFailuresThatCanBeMended(t *testing.T) {
	t.Parallel()
	w := startWeb(t, "demo", "--console")
	w.await("/api/status", `"parked":1`)
	w.await("/api/dead", "mailbox is full")
	w.expect(http.StatusOK, "/api/resume", `{"service":"payments","group":"order-3"}`)
	var dead struct {
		Items []messages.DeadLetter `json:"items"`
	}
	w.check(messages.Decode([]byte(w.expect(http.StatusOK, "/api/dead", "")), &dead))
	w.expect(http.StatusOK, "/api/redrive", fmt.Sprintf(`{"ids":[%d]}`, dead.Items[0].ID))
	for _, order := range []string{"order-2", "order-3"} {
		w.await(`/api/log?q={"service":"mail","group":"`+order+`"}`, `"kind":"consumed"`)
	}
	w.await(`/api/run?q={"service":"returns","group":"return-2"}`, "the carrier did not answer")
	w.expect(http.StatusOK, "/api/fire-schedule", `{"name":"digest"}`)
	w.await(`/api/log?q={"service":"mail","group":"digest"}`, `"kind":"consumed"`)
	if output := w.stop(); strings.Contains(output, "ERROR") {
		t.Error(output)
	}
}
