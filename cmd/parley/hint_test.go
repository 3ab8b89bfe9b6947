package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/persistence"
)

func TestShellWordsPassUnchanged(t *testing.T) {
	for _, text := range []string{"", "a", "~t1", "a b", `it's "$HOME" \ *`, "a!b", "{a,b}", "é\n'\\\x1b1\u202e"} {
		word := shellWord(text)
		got, err := exec.CommandContext(t.Context(), "bash", "-c", "printf %s "+word).Output() //nolint:gosec // The shell is the judge.
		if err != nil || string(got) != text || plain(word) != word {
			t.Errorf("%q as %s gave %q (%v)", text, word, got, err)
		}
	}
}

func TestAdviceReachesTheSameBrokerWithoutCredentials(t *testing.T) {
	t.Setenv("NATS_CONTEXT", "")
	g := &globals{Broker: "eu", Server: "nats://shop:secret@a:1,token@b:2"}
	const want = "parley resume --group=-g --broker eu --server nats://a:1,b:2 -- -odd"
	if got := g.suggest("resume", "-odd", option("--group", "-g")); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestDamageInARunningBrokerHasAWayOutForEachKindOfJournal(t *testing.T) {
	advice := explainStore(persistence.ErrBadSnapshot, "").Error()
	for _, want := range []string{"parley repair --data DIR", "--cluster or --journal", "empty directory", "--restore"} {
		if !strings.Contains(advice, want) {
			t.Errorf("%q is not in: %s", want, advice)
		}
	}
}

func TestAClashOnThePortAfterTheClustersNamesItsFlag(t *testing.T) {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer func() { _ = listener.Close() }()
	cluster := &actors.Cluster{Listen: fmt.Sprint("127.0.0.1:", netip.MustParseAddrPort(listener.Addr().String()).Port()-1)}
	if err := checkPorts(t.Context(), cluster); !errors.Is(err, syscall.EADDRINUSE) || !strings.Contains(err.Error(), "--cluster") {
		t.Errorf("got %v", err)
	}
}
