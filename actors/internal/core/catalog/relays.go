package catalog

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/parley/parley/messages"
)

// Covers reports whether any of these subjects, which may have wildcards, matches a literal one.
func Covers(patterns []string, subject string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return server.SubjectMatchesFilter(subject, pattern)
	})
}

// Overlaps reports whether some subject matches both one of patterns and other.
func Overlaps(patterns []string, other string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return server.SubjectsCollide(pattern, other) })
}

// Sink returns the sink that covers a subject.
func (c *Catalog) Sink(subject string) (string, *messages.Error) {
	for _, sink := range c.declared.Sinks {
		if server.SubjectMatchesFilter(subject, sink) {
			return sink, nil
		}
	}
	return "", messages.Forbidden.Errorf("no sink covers subject %s (parley apply declares sinks)%s",
		messages.Quote(subject), messages.Suggest(subject, c.declared.Sinks))
}

func (c *Catalog) checkSource(name string) *messages.Error {
	source := c.declared.Sources[name]
	for i, subject := range source.Subjects {
		if refusal := checkPattern(subject); refusal != nil {
			return at(refusal, "subjects", strconv.Itoa(i))
		}
	}
	rules := []bool{source.GroupToken != 0, source.GroupHeader != "", source.GroupPointer != ""}
	rules = slices.DeleteFunc(rules, func(given bool) bool { return !given })
	unfit := func(r rune) bool {
		return unicode.IsSpace(r) || !unicode.IsPrint(r) || strings.ContainsRune(`.*>/\`, r)
	}
	badPointer := messages.CheckPointer("group_pointer", source.GroupPointer)
	switch {
	case source.Stream == "", len(source.Stream) >= messages.MaxNameBytes, strings.ContainsFunc(source.Stream, unfit):
		const rule = "stream must be the name of a JetStream stream, which has no spaces, dots, slashes or wildcards"
		return at(messages.BadRequest.Errorf(rule), "stream")
	case len(source.Domain) >= messages.MaxNameBytes || strings.ContainsFunc(source.Domain, unfit):
		const rule = "domain must be the name of a JetStream domain, which has no spaces, dots, slashes or wildcards"
		return at(messages.BadRequest.Errorf(rule), "domain")
	case len(rules) > 1:
		return messages.BadRequest.Errorf("give only one of group_token, group_header and group_pointer")
	case source.GroupToken < 0:
		return at(messages.BadRequest.Errorf("group_token is counted from 1"), "group_token")
	case !isHeaderName(source.GroupHeader):
		const rule = "group_header must be the name of a header, which has no spaces or colons"
		return at(messages.BadRequest.Errorf(rule), "group_header")
	case source.GroupPointer != "" && badPointer != nil:
		return at(badPointer, "group_pointer")
	case source.To == "":
		return messages.BadRequest.Errorf("to is missing; it is the service that gets the messages")
	}
	return cmp.Or(messages.CheckName("source", name), c.checkEntrance(source.To, source.Contract, source.Type),
		checkGroupToken(&source), c.checkRunner(source.Broker, messages.FromSource, source.To))
}

func (c *Catalog) checkSourceType(contract, messageType string) *messages.Error {
	if messageType == "" {
		return nil
	}
	if _, declared := c.declared.Contracts[contract]; declared {
		if _, refusal := ResolveType(c.Terms(contract), messages.Initiator, messageType); refusal != nil {
			return refusal
		}
	}
	return messages.CheckName("type", messageType)
}

func checkGroupToken(source *messages.Source) *messages.Error {
	for _, subject := range source.Subjects {
		if tokens := strings.Split(subject, "."); source.GroupToken > len(tokens) && tokens[len(tokens)-1] != ">" {
			refusal := messages.BadRequest.Errorf("group_token is %d, but subject %s has %d tokens",
				source.GroupToken, messages.Quote(subject), len(tokens))
			return at(refusal, "group_token")
		}
	}
	return nil
}

func (c *Catalog) checkSinks(sinks []string) *messages.Error {
	if len(c.declared.Sinks) > messages.MaxRelays || len(c.declared.Sources) > messages.MaxRelays {
		return messages.TooLarge.Errorf("a catalog has at most %d sources and as many sinks", messages.MaxRelays)
	}
	for i, sink := range sinks {
		refusal := checkPattern(sink)
		for _, other := range c.declared.Sinks {
			if refusal == nil && other != sink && server.SubjectsCollide(sink, other) {
				refusal = messages.BadRequest.Errorf("sinks %s and %s overlap, "+
					"so the order of their messages would be unclear", messages.Quote(sink), messages.Quote(other))
			}
		}
		if refusal != nil {
			return at(refusal, "sinks", strconv.Itoa(i))
		}
	}
	return nil
}

// checkPattern keeps streams away from the subjects of NATS and of Parley, where they would answer
// requests, or let a service publish with the broker's rights.
func checkPattern(subject string) *messages.Error {
	switch first, _, _ := strings.Cut(subject, "."); {
	case len(subject) > messages.MaxIDBytes, !server.IsValidSubject(subject),
		strings.ContainsFunc(subject, unicode.IsControl):
		return messages.BadRequest.Errorf("%s is not a NATS subject", messages.Quote(subject))
	case first == "*", first == ">", first == "parley", strings.HasPrefix(first, "$"), strings.HasPrefix(first, "_"):
		return messages.BadRequest.Errorf("subject %s cannot start with a wildcard, $, _ or parley, "+
			"which would cover the subjects of NATS or the broker", messages.Quote(subject))
	}
	return nil
}

func bySubject(sinks []string) map[string]string {
	named := make(map[string]string, len(sinks))
	for _, sink := range sinks {
		named[sink] = sink
	}
	return named
}
