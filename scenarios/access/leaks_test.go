package access

import (
	"bytes"
	"context"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

// run returns all that the command printed.
func run(t *testing.T, args ...string) string {
	binary := process.Binary(t)
	command := exec.CommandContext(patient(t), binary, args...) //nolint:gosec // The test gives the arguments.
	command.Env = []string{"XDG_CONFIG_HOME=" + t.TempDir()}
	output, _ := command.CombinedOutput()
	return string(output)
}

func TestServeWillNotBeOpenToTheNetwork(t *testing.T) {
	// No machine has this address (RFC 5737), so even a broken guard could not listen on it.
	const outside = "192.0.2.1:4222"
	for flags, advice := range map[string]string{
		"--http off --listen " + outside:         "--nats-config",
		"--listen 127.0.0.1:0 --http " + outside: "PARLEY_HTTP_PASSWORD",
	} {
		output := run(t, append([]string{"serve", "--data", t.TempDir()}, strings.Fields(flags)...)...)
		if !strings.Contains(output, "without authentication") || !strings.Contains(output, advice) {
			t.Errorf("serve %s: %s", flags, output)
		}
	}
}

func TestTheHTTPPasswordGuardsAllButHealth(t *testing.T) {
	t.Setenv("PARLEY_HTTP_PASSWORD", secret)
	s := process.Serve(t)
	for path, want := range map[string]int{
		"/healthz": http.StatusOK,
		"/readyz":  http.StatusOK,
		"/metrics": http.StatusUnauthorized,
		"/":        http.StatusUnauthorized,
	} {
		if status, _ := s.Get(path); status != want {
			t.Errorf("%s: got %d; want %d", path, status, want)
		}
	}
	for password, want := range map[string]int{secret: http.StatusOK, "wrong": http.StatusUnauthorized} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.HTTP()+"/metrics", nil)
		must(t, err)
		request.SetBasicAuth("anyone", password)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		must(t, response.Body.Close())
		if response.StatusCode != want {
			t.Errorf("password %q: got %d; want %d", password, response.StatusCode, want)
		}
	}
}

func TestDataIsPrivateEvenInAFolderThatIsNot(t *testing.T) {
	open := t.TempDir()
	must(t, os.Chmod(open, 0o755)) //nolint:gosec // As mkdir leaves it.
	s := process.ServeOn(t, open)
	s.Apply(catalog)
	s.Stop()
	must(t, filepath.WalkDir(open, func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		info, err := entry.Info()
		must(t, err)
		switch private := info.Mode().Perm()&0o077 == 0; {
		case private && entry.IsDir():
			return fs.SkipDir
		case !private && path != open:
			t.Errorf("%s has the mode %s", path, info.Mode())
		}
		return nil
	}))
}

func TestLogsHoldNoBodiesValuesOrCredentials(t *testing.T) {
	s := newSite(t)
	ctx := patient(t)
	shop := s.client("shop")
	orders := s.client("orders")
	card := client.Type[string]("card")
	post := func() {
		note := client.Type[string]("note").New(secret)
		must(t, failure(shop.Do(ctx, func(ops *client.Ops) { ops.Post("orders", note) })))
	}
	must(t, client.Key[string]{Name: "k", TTL: time.Hour}.AddOrUpdate(ctx, orders, secret))
	must(t, s.Connect(as("web")...).PublishMsg(&nats.Msg{
		Subject: subjects.Post("orders"),
		Data:    []byte(secret),
		Header:  nats.Header{messages.HeaderType: {"card"}},
	}))
	for _, wrong := range []nats.Option{nats.UserInfo("shop", secret), nats.Token(secret)} {
		if failure(nats.Connect(s.URL(), wrong)) == nil {
			t.Fatal("wrong credentials were taken")
		}
	}

	var workerLog bytes.Buffer
	logger := worker.WithLogger(slog.New(slog.NewTextHandler(&workerLog, &slog.HandlerOptions{Level: slog.LevelDebug})))
	failing := []worker.HandlerFunc{
		func(_ context.Context, tx *worker.Tx) error { tx.Post("shop", card.New(secret)); return nil },
		func(_ context.Context, tx *worker.Tx) error {
			return failure(client.Type[time.Time]("note").Read(&tx.Delivery.Messages[0]))
		},
		func(ctx context.Context, tx *worker.Tx) error {
			_, _, err := client.Key[time.Time]{Name: "k"}.TryGetValue(ctx, tx)
			return err
		},
	}
	for _, handler := range failing {
		post()
		must(t, failure(worker.Drain(ctx, orders, handler, logger)))
	}
	post()
	// The program prints the body, which is no valid answer.
	workLog := run(t, "work", "orders", "--drain", "--server", s.URL(),
		"--user", "orders", "--password", secret+"orders", "--inbox-prefix", "_INBOX_orders",
		"--", "/bin/sh", "-c", `read -r line; echo "${line#*\"body\":}"; read -r line`)
	if failed := strings.Count(workerLog.String()+workLog, "turn failed"); failed != len(failing)+1 {
		t.Errorf("%d turns failed:\n%s%s", failed, &workerLog, workLog)
	}
	_, metrics := s.Get("/metrics")
	s.Restart()
	logs := map[string]string{"broker": s.Log(), "worker": workerLog.String(), "work": workLog, "metrics": metrics}
	for name, log := range logs {
		if strings.Contains(log, secret) {
			t.Errorf("%s tells the secret:\n%s", name, log)
		}
	}
}

func TestServeDoesNotPrintTheTokenOfItsNATS(t *testing.T) {
	options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, Authorization: secret, NoSigs: true}
	outside, err := server.NewServer(options)
	must(t, err)
	outside.Start()
	defer outside.Shutdown()
	if !outside.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	binary := process.Binary(t)
	command := exec.CommandContext(patient(t), binary, "serve", "--json", "--data", t.TempDir(), "--http", "off",
		"--nats", "nats://"+secret+"@"+outside.Addr().String())
	output, err := command.StdoutPipe()
	must(t, err)
	must(t, command.Start())
	defer func() { _, _ = command.Process.Kill(), command.Wait() }()
	line := make([]byte, 4096)
	must(t, failure(output.Read(line)))
	if bytes.Contains(line, []byte(secret)) || !bytes.Contains(line, []byte(outside.Addr().String())) {
		t.Errorf("serve printed %s", line)
	}
}
