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
	takenPort := netip.MustParseAddrPort(listener.Addr().String()).Port()
	err = checkPorts(t.Context(), &actors.Cluster{Listen: fmt.Sprint("127.0.0.1:", takenPort-1)})
	if !errors.Is(err, syscall.EADDRINUSE) || !strings.Contains(err.Error(), "--cluster") {
		t.Errorf("got %v", err)
	}
}
