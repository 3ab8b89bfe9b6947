package cli

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	urlInList = regexp.MustCompile(`[^, ]+`)
	urlScheme = regexp.MustCompile(`^\w+://`)
)

// WithoutCredentials takes the users, passwords and tokens out of a list of URLs. Their schemes stay,
// so that the list still leads to the same servers.
func WithoutCredentials(urls string) string {
	if hasBrokenCredentials(urls) {
		_, rest := cutCredentials(urls)
		return rest
	}
	return urlInList.ReplaceAllStringFunc(urls, func(server string) string {
		dropped, rest := cutCredentials(server)
		return urlScheme.FindString(dropped) + rest
	})
}

// listServers names servers in an error.
func listServers(urls []string) string {
	return WithoutCredentials(strings.Join(urls, ", "))
}

// hasBrokenCredentials reports whether a list has credentials and a malformed URL. A password with a comma, a space
// or a slash has that effect, and then nothing tells where it begins.
func hasBrokenCredentials(urls string) bool {
	return strings.Contains(urls, "@") && slices.ContainsFunc(urlInList.FindAllString(urls, -1), isMalformed)
}

func isMalformed(server string) bool {
	parsed, err := url.Parse("nats://" + urlScheme.ReplaceAllString(server, ""))
	return err != nil || strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@")
}

// cutCredentials splits a text after the last credentials in it, if it has any.
func cutCredentials(urls string) (dropped, rest string) {
	end := strings.LastIndex(urls, "@") + 1
	return urls[:end], urls[end:]
}
