package cli

import (
	"testing"

	"github.com/parley/parley/cmd/parley/internal/shell"
)

func TestAdviceReachesTheSameBrokerWithoutCredentials(t *testing.T) {
	t.Setenv("NATS_CONTEXT", "")
	g := &Globals{Broker: "eu", Server: "nats://shop:secret@a:1,token@b:2"}
	const want = "parley resume --group=-g --broker eu --server nats://a:1,b:2 -- -odd"
	if got := g.Suggest("resume", "-odd", shell.Flag("--group", "-g")); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
