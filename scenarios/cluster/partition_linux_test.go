package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/parley/parley/scenarios/internal/nodes"
	"github.com/parley/parley/scenarios/internal/process"
)

// insideVariable is set for a test that runs in a network of its own.
const insideVariable = "PARLEY_TEST_OWN_NETWORK"

// TestPartition cuts the leader's link to the other nodes, while its clients still reach it.
func TestPartition(t *testing.T) {
	t.Parallel()
	if os.Getenv(insideVariable) == "" {
		long(t)
		rerunInOwnNetwork(t)
		return
	}
	hosts := namespaceHosts(t, 3)
	s := startCluster(t, hosts, "--cluster-secret-file", write(t, secret))
	var leader *nodes.Node
	cut := func() { ip(t, nil, "link set dev links-%s nomaster", leader.Name) }
	mend := func() { ip(t, nil, "link set dev links-%s master links", leader.Name) }

	// Only an idle leader could read stale: under load, its reads wait behind an append that is stuck.
	leader = s.lead(false).Leader
	s.depose(leader, cut, mend)

	s.suffer(3, fault{"leader cut off", func(s *site, round int) (pause time.Duration) {
		leader = s.lead(round%2 == 0).Leader
		s.depose(leader, func() { pause = s.longestPause(cut) }, mend)
		return pause
	}})
}

// rerunInOwnNetwork needs no root, and leaves the machine's own network as it is.
func rerunInOwnNetwork(t *testing.T) {
	unshare := []string{"--user", "--map-root-user", "--net"}
	const trial = "nsenter --version && ip link add name one type bridge && ip link add name two type veth"
	if output, err := exec.Command("unshare", append(unshare, "sh", "-c", trial)...).CombinedOutput(); err != nil {
		t.Skipf("it needs unshare, nsenter, ip (iproute2) and leave to make user and network namespaces: %v\n%s",
			err, output)
	}
	again := []string{
		os.Args[0], "-test.v", "-test.run=^" + t.Name() + "$",
		fmt.Sprint("-rounds=", *rounds), fmt.Sprint("-pace=", *pace), fmt.Sprint("-backlog=", *backlog),
	}
	command := exec.CommandContext(t.Context(), "unshare", append(unshare, again...)...)
	command.Env = append(os.Environ(), insideVariable+"=1", "PARLEY_TEST_BINARY="+process.Binary(t))
	output, err := command.CombinedOutput()
	t.Logf("%s", output)
	must(t, err)
}

// namespaceHosts joins network namespaces by one bridge for clients and one for links.
func namespaceHosts(t *testing.T, count int) (hosts []nodes.Host) {
	bridges := []string{"clients", "links"}
	ip(t, nil, "link set dev lo up")
	for _, bridge := range bridges {
		ip(t, nil, "link add name %s up type bridge", bridge)
	}
	ip(t, nil, "address add 10.7.0.254/24 dev clients")
	for number := 1; number <= count; number++ {
		// It keeps the namespace for as long as its input is open.
		holder := exec.Command("cat")
		holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		input, err := holder.StdinPipe()
		must(t, err)
		must(t, holder.Start())
		t.Cleanup(func() { must(t, input.Close()); must(t, holder.Wait()) })
		enter := []string{"nsenter", "--net", "--target", strconv.Itoa(holder.Process.Pid)}
		ip(t, enter, "link set dev lo up")
		for subnet, bridge := range bridges {
			ip(t, nil, "link add name %s-n%d up master %[1]s type veth peer name %[1]s netns %[3]d",
				bridge, number, holder.Process.Pid)
			ip(t, enter, "address add 10.7.%d.%d/24 dev %s", subnet, number, bridge)
			ip(t, enter, "link set dev %s up", bridge)
		}
		hosts = append(hosts, nodes.Host{
			Clients: fmt.Sprint("10.7.0.", number),
			Links:   fmt.Sprintf("10.7.1.%d:6222", number),
			Wrapper: enter,
		})
	}
	return hosts
}

func ip(t *testing.T, wrapper []string, format string, arguments ...any) {
	t.Helper()
	words := strings.Fields(strings.Join(wrapper, " ") + " ip " + fmt.Sprintf(format, arguments...))
	run(t, words[0], words[1:]...)
}
