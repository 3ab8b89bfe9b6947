package serve

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"github.com/parley/parley/actors"
)

func TestAClashOnThePortAfterTheClustersNamesItsFlag(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	cluster := &actors.Cluster{Listen: fmt.Sprint("127.0.0.1:", netip.MustParseAddrPort(listener.Addr().String()).Port()-1)}
	if err := checkPorts(t.Context(), cluster); !errors.Is(err, syscall.EADDRINUSE) || !strings.Contains(err.Error(), "--cluster") {
		t.Errorf("got %v", err)
	}
}
