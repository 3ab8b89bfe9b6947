package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/parley/parley/messages"
)

// proxyHeaders are those by which a proxy shows itself.
var proxyHeaders = []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip"}

// guard keeps another site's page from using the API through a visitor's browser.
func (s *Server) guard(r *http.Request) *failure {
	if s.origins.Check(r) != nil {
		return refuse(messages.Forbidden.Errorf("the API does not answer another site's page"))
	}
	if s.public {
		// A site that points its name at this server has no credentials for it.
		return nil
	}
	const advice = "if a proxy is meant to reach it, start the broker with --api-proxy"
	if host := (&url.URL{Host: r.Host}).Hostname(); !namesLoopback(host) {
		return refuse(messages.Forbidden.Errorf(
			"the API answers only to localhost, not to %s; %s", messages.Quote(host), advice))
	}
	if slices.ContainsFunc(proxyHeaders, func(name string) bool { return r.Header[name] != nil }) {
		return refuse(messages.Forbidden.Errorf(
			"the API answers only this machine, and the request was forwarded; %s", advice))
	}
	return nil
}

// namesLoopback looks no name up: another site can point its own at this machine.
func namesLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}
