package python

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
	"github.com/parley/parley/scenarios/internal/tools"
	"github.com/parley/parley/scenarios/parleytest"
)

func TestMain(m *testing.M) { process.Main(m) }

func TestAccounts(t *testing.T) {
	tools.Need(t, "python3 on PATH", "python3", "--version")
	tools.DependOn(t, "accounts.py")
	broker := parleytest.Start(t, parleytest.Services("accounts"))
	const booked = client.Type[map[string]int]("default")
	for _, cents := range []int{500, -200, -400} {
		broker.Post("accounts", booked.New(map[string]int{"cents": cents}), client.ToGroup("a"))
	}
	broker.Post("accounts", booked.New(map[string]int{"euros": 5}), client.ToGroup("b"))
	broker.Post("accounts", booked.New(map[string]int{"cents": 5}), client.ToGroup("c"))
	frozen := client.Key[bool]{Name: "frozen/c", TTL: time.Hour}
	if err := frozen.AddOrUpdate(t.Context(), broker.Client("accounts"), true); err != nil {
		t.Fatal(err)
	}

	work := exec.CommandContext(t.Context(), process.Binary(t),
		"work", "accounts", "--server", broker.URL(), "--drain", "--", "python3", "accounts.py")
	work.Env = []string{"XDG_CONFIG_HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}
	if output, err := work.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	if balance := parleytest.State[int](broker, "accounts", "a"); balance != 300 {
		t.Errorf("the balance is %d, want 300", balance)
	}
	if status := broker.Status("accounts"); status.DeadLetters != 1 || status.Retrying != 2 {
		t.Errorf("want the overdraft dead and two groups retrying, got %+v", status)
	}
	broker.Advance(time.Minute)
	failures := ""
	for _, message := range broker.Receive("accounts") {
		failures += message.LastFailure
	}
	crashed := strings.Contains(failures, "exit status 1: KeyError: 'cents'\nTraceback")
	if !crashed || !strings.Contains(failures, "the account is frozen") {
		t.Errorf("the failures are %q", failures)
	}
}
