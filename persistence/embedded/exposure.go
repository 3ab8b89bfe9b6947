package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/nats-io/nats-server/v2/server"
)

// ErrExposed means that a server would let in anyone who can reach this machine.
var ErrExposed = errors.New("it would be open to the network without authentication")

// IsLoopback reports whether only this machine can reach a listener on a host, which may be a name.
// The empty host means every address.
func IsLoopback(host string) bool {
	addresses, err := net.LookupIP(host)
	return err == nil && !slices.ContainsFunc(addresses, func(ip net.IP) bool { return !ip.IsLoopback() })
}

func checkExposure(options *server.Options, asksForCredentials bool) error {
	guarded := asksForCredentials && options.NoAuthUser == ""
	socket := &options.Websocket
	mqtt := &options.MQTT
	leaf := &options.LeafNode
	cluster := &options.Cluster
	gateway := &options.Gateway
	socketGuarded := socket.NoAuthUser == "" && (guarded || socket.Username+socket.Token != "")
	mqttGuarded := mqtt.NoAuthUser == "" && (guarded || mqtt.Username+mqtt.Token != "")
	for _, listener := range []struct {
		kind, host  string
		on, guarded bool
	}{
		{"clients", options.Host, true, guarded},
		{"websocket clients", socket.Host, socket.Port != 0, socketGuarded},
		{"MQTT clients", mqtt.Host, mqtt.Port != 0, mqttGuarded},
		{"leaf nodes", leaf.Host, leaf.Port != 0, guarded || leaf.Username+leaf.Nkey != "" || len(leaf.Users) > 0},
		{"routes", cluster.Host, cluster.Port != 0, cluster.Username != "" || cluster.TLSConfig != nil},
		{"gateways", gateway.Host, gateway.Port != 0, gateway.Username != "" || gateway.TLSConfig != nil},
	} {
		if listener.on && !listener.guarded && !IsLoopback(listener.host) {
			host := cmp.Or(listener.host, "every address")
			return fmt.Errorf("will not listen for %s on %s: %w", listener.kind, host, ErrExposed)
		}
	}
	return nil
}
