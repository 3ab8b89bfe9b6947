package console

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/parley/parley/messages"
)

// With trusted types required and none allowed, no string can become markup, even by a bug.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// plainHost leaves out wildcards, and names that a browser would send in punycode.
var plainHost = regexp.MustCompile(`^[\w.:-]+$`)

// guard keeps other sites from using the console through an operator's browser.
func guard(hosts []string, next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if host := (&url.URL{Host: r.Host}).Hostname(); !isOwn(r, host, hosts) {
			const text = "the console does not answer to the name %s; if that is its own, give it to --http-host"
			http.Error(w, fmt.Sprintf(text, messages.Quote(host)), http.StatusForbidden)
			return
		}
		// Another site cannot read an answer, but its question could make the broker rebuild the past.
		site := r.Header.Get("Sec-Fetch-Site")
		if strings.HasPrefix(r.URL.Path, "/api/") && (site == "cross-site" || site == "same-site") {
			http.Error(w, "the console answers only its own pages", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// isOwn looks no name up: another site can point its own at this machine.
func isOwn(r *http.Request, host string, hosts []string) bool {
	if ip := net.ParseIP(host); ip != nil {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if ip.IsLoopback() || local != nil && local.IP.Equal(ip) {
			return true
		}
	}
	same := func(own string) bool {
		name, err := HostName(own)
		return err == nil && strings.EqualFold(name, strings.TrimSuffix(host, "."))
	}
	return same("localhost") || slices.ContainsFunc(hosts, same)
}

// HostName returns the name or address in a NAME or NAME:PORT. The port does not count, since a proxy may
// pass on any.
func HostName(given string) (string, error) {
	if net.ParseIP(given) != nil {
		return given, nil
	}
	parsed, err := url.Parse("//" + given)
	if err != nil || parsed.Host != given || !plainHost.MatchString(parsed.Hostname()) {
		return "", fmt.Errorf("%s is not a host as browsers send it, such as example.com or example.com:8443",
			messages.Quote(given))
	}
	return strings.TrimSuffix(parsed.Hostname(), "."), nil
}
