package httpapi

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// headerIdempotencyKey is the id of a post or call.
const headerIdempotencyKey = "Idempotency-Key"

var (
	// contentHeaders travel with every message.
	contentHeaders = []string{messages.HeaderContentType, messages.HeaderTraceParent, messages.HeaderTraceState}
	// addressHeaders are those that the broker reads in a post or call.
	addressHeaders = []string{
		messages.HeaderType, messages.HeaderContract, messages.HeaderGroup,
		messages.HeaderTimeout, messages.HeaderClient,
	}
	// privateHeaders hold credentials, or belong to one HTTP exchange.
	privateHeaders = []string{
		"Authorization", "Proxy-Authorization", "Cookie", "Set-Cookie",
		"Connection", "Content-Encoding", "Content-Length", "Transfer-Encoding", "Upgrade",
	}
	clientHeader = headerList{}.with(messages.HeaderClient)
)

// headerList has the headers that travel with a message. It maps HTTP's canonical name to the name in the message.
type headerList map[string]string

// listHeaders returns the headers that a user has named, and those that always travel.
func listHeaders(names []string) (headerList, error) {
	for _, name := range names {
		if refusal := messages.CheckNATSHeader(name, ""); refusal != nil {
			return nil, refusal
		}
		if slices.Contains(privateHeaders, http.CanonicalHeaderKey(name)) {
			return nil, fmt.Errorf("header %s never travels with a message", messages.Quote(name))
		}
	}
	return headerList{}.with(names...).with(contentHeaders...), nil
}

func (l headerList) with(names ...string) headerList {
	longer := maps.Clone(l)
	for _, name := range names {
		longer[http.CanonicalHeaderKey(name)] = name
	}
	return longer
}

// checkParleyHeaders refuses a header that looks like Parley's and is not listed. It is likely misspelt, and
// without it the message would go to the wrong group or have the wrong type.
func (l headerList) checkParleyHeaders(header http.Header) *messages.Error {
	for name := range header {
		if strings.HasPrefix(name, "Parley-") && l[name] == "" {
			const rule = "there is no header %s; a post or call takes %s"
			return messages.BadRequest.Errorf(rule, messages.Quote(name), strings.Join(addressHeaders, ", "))
		}
	}
	return nil
}

// toMessage returns the listed headers of a request.
func (l headerList) toMessage(header http.Header) nats.Header {
	picked := nats.Header{}
	for name, values := range header {
		if spelled, isListed := l[name]; isListed {
			picked[spelled] = values
		}
	}
	return picked
}

// toResponse copies the listed headers of a call's answer.
func (l headerList) toResponse(answer nats.Header, into http.Header) {
	for name, values := range answer {
		if canonical := http.CanonicalHeaderKey(name); l[canonical] != "" {
			into[canonical] = values
		}
	}
}
