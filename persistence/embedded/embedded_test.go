package embedded

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/text/encoding/unicode"
)

const freePort = "127.0.0.1:0"

var quiet = slog.New(slog.DiscardHandler)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErrorWith(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func newDirectory(t *testing.T) *Directory {
	t.Helper()
	dir, err := Lock(filepath.Join(t.TempDir(), "data"))
	check(t, err)
	t.Cleanup(func() { check(t, dir.Unlock()) })
	return dir
}

// startClients starts a server with the given NATS configuration, if any.
func startClients(t *testing.T, dir *Directory, listen, natsConfig string) (*Server, error) {
	t.Helper()
	config := ClientsConfig{Listen: listen, Dir: dir, Logger: quiet}
	if natsConfig != "" {
		config.ConfigFile = filepath.Join(t.TempDir(), "nats.conf")
		check(t, os.WriteFile(config.ConfigFile, []byte(natsConfig), 0o600))
	}
	s, err := StartClients(config)
	if err == nil {
		t.Cleanup(s.Stop)
	}
	return s, err
}

func TestASecondLockIsRefused(t *testing.T) {
	t.Parallel()
	dir := newDirectory(t)
	if _, err := Lock(dir.Path()); !errors.Is(err, ErrLocked) {
		t.Fatalf("got %v, want ErrLocked", err)
	}
	check(t, dir.Unlock())
	again, err := Lock(dir.Path())
	check(t, err)
	check(t, again.Unlock())
}

func TestStoresAreSyncedAndPrivate(t *testing.T) {
	t.Parallel()
	dir := newDirectory(t)
	journal, err := StartJournal(dir, quiet)
	check(t, err)
	defer journal.Stop()
	settings := `jetstream { sync_interval: "1h", store_dir: "` + filepath.ToSlash(t.TempDir()) + `" }`
	clients, err := startClients(t, dir, freePort, settings)
	check(t, err)
	for name, s := range map[string]*Server{"journal": journal, "clients": clients} {
		info, err := s.nats.Load().Jsz(nil)
		check(t, err)
		if !info.Config.SyncAlways || info.Config.StoreDir != dir.Path(name, "jetstream") {
			t.Errorf("%s: %+v", name, info.Config)
		}
		connection, err := s.Connect()
		check(t, err)
		js, err := jetstream.New(connection)
		check(t, err)
		_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "orders"})
		check(t, err)
		_, err = js.Publish(t.Context(), "orders", []byte("one"))
		check(t, err)
		s.Stop()
		if !connection.IsClosed() {
			t.Errorf("%s: a connection outlived its server", name)
		}
	}
	check(t, filepath.Walk(dir.Path(), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestTheJournalHasNoPortAndLogsNothingRoutine(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	s, err := StartJournal(newDirectory(t), slog.New(slog.NewTextHandler(&log, nil)))
	check(t, err)
	url := s.URL()
	s.Stop()
	if url != "" || log.Len() > 0 {
		t.Fatalf("URL %q, log %q", url, log.String())
	}
	if _, err := s.Connect(); err == nil {
		t.Fatal("connected to a stopped server")
	}
}

func TestClientsConnectAndATakenPortIsRefused(t *testing.T) {
	t.Parallel()
	s, err := startClients(t, newDirectory(t), freePort, "")
	check(t, err)
	connection, err := nats.Connect(s.URL())
	check(t, err)
	defer connection.Close()
	if got := connection.MaxPayload(); got != 8<<20 {
		t.Errorf("max payload %d", got)
	}
	address := strings.TrimPrefix(s.URL(), "nats://")
	_, err = startClients(t, newDirectory(t), address, "")
	wantErrorWith(t, err, address)
}

func TestBadSettingsNameTheirCause(t *testing.T) {
	t.Parallel()
	for _, listen := range []string{"4222", "127.0.0.1:nats", "127.0.0.1:70000", "127.0.0.1:-1"} {
		_, err := startClients(t, newDirectory(t), listen, "")
		wantErrorWith(t, err, "HOST:PORT")
	}
	_, err := startClients(t, newDirectory(t), freePort, "max_paylod: 1MB")
	wantErrorWith(t, err, "max_paylod")
}

func TestAConfigurationAppliesHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	const clean = "port: -1\nmax_payload: 2MB\nauthorization { user: a, password: b }\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	check(t, err)
	for _, saved := range []string{clean, windows, "\ufeff" + windows, utf16, clean + "write_deadline: 5\n"} {
		s, err := startClients(t, newDirectory(t), "", saved)
		check(t, err)
		if _, err := nats.Connect(s.URL()); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("%q: without credentials got %v", saved, err)
		}
		_, err = s.Connect()
		check(t, err)
		connection, err := s.Connect(nats.UserInfo("a", "b"))
		check(t, err)
		if connection.MaxPayload() != 2<<20 || !strings.HasPrefix(s.URL(), "nats://127.0.0.1:") {
			t.Errorf("%q: max payload %d at %s", saved, connection.MaxPayload(), s.URL())
		}
	}
}
