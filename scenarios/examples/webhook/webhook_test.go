package webhook

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
	"github.com/parley/parley/scenarios/internal/tools"
)

func TestMain(m *testing.M) { process.Main(m) }

func TestAWebhookSentThreeTimesStartsOneDialog(t *testing.T) {
	tools.Need(t, "curl on PATH", "curl", "--version")
	tools.Need(t, "openssl on PATH", "openssl", "version")
	for _, file := range []string{"send.sh", "webhooks.yaml", "../catalog.yaml"} {
		tools.DependOn(t, file)
	}
	const secret = "known to both"
	t.Setenv("PSP_SECRET", secret)
	broker := process.Serve(t, "--api", "127.0.0.1:0", "--webhooks", "webhooks.yaml")
	if output, err := broker.Command("apply", "../catalog.yaml").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	send := func(secret string) (string, error) {
		sender := exec.CommandContext(t.Context(), "sh", "send.sh", broker.API()+"/v1/webhook/psp")
		sender.Env = []string{"PSP_SECRET=" + secret, "PATH=" + os.Getenv("PATH")}
		output, err := sender.Output()
		return string(output), err
	}

	if reply, err := send("a guess"); err == nil || !strings.Contains(reply, "not that of this request") {
		t.Errorf("a wrong signature gave %s (%v)", reply, err)
	}
	for attempt := 1; attempt <= 3; attempt++ {
		if attempt == 3 {
			broker.Kill()
			broker.Start()
		}
		if reply, err := send(secret); err != nil || !strings.Contains(reply, `"dialog":"~d1"`) {
			t.Fatalf("attempt %d gave %s (%v)", attempt, reply, err)
		}
	}

	payments := client.New(broker.Connect(), "payments")
	deliveries, err := payments.Receive(t.Context(), messages.Receive{Groups: 10, Max: new(10)})
	if err != nil || len(deliveries) != 1 || len(deliveries[0].Messages) != 1 {
		t.Fatalf("got %+v (%v); want one message", deliveries, err)
	}
	event := deliveries[0].Messages[0]
	if deliveries[0].Group != "o-7" || event.Type != "paid" || !strings.Contains(string(event.JSON), `"cents":600`) {
		t.Errorf("got %+v", deliveries[0])
	}
}
