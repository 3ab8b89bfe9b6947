package cli

import (
	"regexp"
	"strings"
)

var (
	urlInList = regexp.MustCompile(`[^, ]+`)
	urlScheme = regexp.MustCompile(`^\w+://`)
)

// WithoutCredentials takes the users, passwords and tokens out of a list of URLs. Their schemes stay,
// so that the list still leads to the same servers.
func WithoutCredentials(urls string) string {
	return urlInList.ReplaceAllStringFunc(urls, func(url string) string {
		dropped, rest := cutCredentials(url)
		return urlScheme.FindString(dropped) + rest
	})
}

// listServers names servers in an error.
func listServers(urls []string) string {
	names := make([]string, len(urls))
	for i, url := range urls {
		_, names[i] = cutCredentials(url)
	}
	return strings.Join(names, ", ")
}

// cutCredentials splits a URL after its credentials, if it has any. It does not parse the URL, since a
// malformed one must lose its password too.
func cutCredentials(url string) (dropped, rest string) {
	end := strings.LastIndex(url, "@") + 1
	return url[:end], url[end:]
}
