package csharp

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
	"github.com/parley/parley/scenarios/internal/tools"
)

func TestMain(m *testing.M) { process.Main(m) }

// build returns the path of the program.
func build(t *testing.T) string {
	t.Setenv("DOTNET_CLI_HOME", t.TempDir())
	t.Setenv("DOTNET_CLI_TELEMETRY_OPTOUT", "true")
	t.Setenv("DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE", "true")
	t.Setenv("DOTNET_GENERATE_ASPNET_CERTIFICATE", "false")
	tools.Need(t, "the .NET 10 SDK, with dotnet on PATH", "dotnet", "--version")
	dir := tools.Copy(t, "Seats.csproj", "Program.cs", "Handler.cs", "Parley.cs")
	// The only source of packages is an empty folder, since the program needs none.
	dotnet := exec.CommandContext(t.Context(), "dotnet", "build", dir, "--source", t.TempDir(),
		"--output", filepath.Join(dir, "bin"), "--disable-build-servers", "-p:RunAnalyzers=false")
	if output, err := dotnet.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(dir, "bin", "Seats.dll")
}

func TestSeats(t *testing.T) {
	program := build(t)
	config := filepath.Join(t.TempDir(), "nats.conf")
	if err := os.WriteFile(config, []byte(`authorization {user: seats, password: "pässword"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	login := nats.UserInfo("seats", "pässword")
	broker := process.Serve(t, "--nats-config", config, "--api", "127.0.0.1:0")
	broker.SetFlags("--nats-config", config, "--api", strings.TrimPrefix(broker.API(), "http://"))
	broker.Apply(`{"services":{"seats":{"max_attempts":1,"on_poison":"fail"}}}`, login)

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	seats := func(arguments string) *exec.Cmd {
		command := exec.CommandContext(ctx, "dotnet", append([]string{program}, strings.Fields(arguments)...)...)
		command.Env = append(os.Environ(), "PARLEY_API_URL="+broker.API(), "NATS_USER=seats", "NATS_PASSWORD=pässword")
		return command
	}
	handler := seats("serve")
	handler.Stderr = t.Output()
	if err := handler.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		cancel()
		_ = handler.Wait()
	}()
	expect := func(arguments, want string) {
		t.Helper()
		if output, err := seats(arguments).CombinedOutput(); !strings.HasPrefix(string(output), want) {
			t.Fatalf("%s printed %s (%v); want %s", arguments, output, err, want)
		}
	}

	expect("book hamlet 4 first", "booked, 6 left")
	expect("book hamlet 7 second", "not booked, 6 left")
	expect("book hamlet 0 third", "dialog_closed")
	broker.Kill()
	broker.Start()
	expect("book hamlet 4 first", "booked, 6 left")
	expect("book hamlet 5 fourth", "booked, 1 left")
	expect("left hamlet", "1")
	sold, _, err := client.Key[int]{Name: "sold"}.TryGetValue(ctx, client.New(broker.Connect(login), "seats"))
	if sold != 9 || err != nil {
		t.Errorf("%d were sold (%v); want 9", sold, err)
	}
}
