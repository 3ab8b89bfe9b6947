package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/parley/parley/messages"
)

var (
	shellSafe = regexp.MustCompile(`^[A-Za-z0-9_./:,@+-]+$`)
	userInfo  = regexp.MustCompile(`(^|[, ]|://)[^, /]*@`)
)

// shellWord quotes text so that a shell passes it on unchanged.
func shellWord(text string) string {
	switch {
	case shellSafe.MatchString(text):
		return text
	case plain(text) == text:
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	// Control characters must not reach the terminal, and only this form of quotes has escapes.
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || strings.ContainsRune(`'\!`, rune(b)) {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return "$'" + escaped.String() + "'"
}

// option spells a flag with a user's text as its value.
func option(name, value string) string {
	if strings.HasPrefix(value, "-") {
		return name + "=" + shellWord(value)
	}
	return name + " " + shellWord(value)
}

// suggest spells a command that reaches the same broker as this one, less any credentials. The
// argument is a user's text, or empty; the flags are already quoted.
func (g *globals) suggest(command, argument string, flags ...string) string {
	if argument == "" {
		return g.spell(command, nil, flags)
	}
	return g.spell(command, []string{argument}, flags)
}

// suggestAbout is suggest for a command whose arguments are a service and a group.
func (g *globals) suggestAbout(command, service, group string) string {
	return g.spell(command, []string{service, group}, nil)
}

func (g *globals) spell(command string, arguments, flags []string) string {
	if namesBroker(g.Broker) {
		flags = append(flags, option("--broker", g.Broker))
	}
	if g.OneBroker && os.Getenv("PARLEY_ONE_BROKER") == "" {
		flags = append(flags, "--one-broker")
	}
	if g.Server != os.Getenv("NATS_URL") && g.Server != "" {
		server := userInfo.ReplaceAllString(g.Server, "$1")
		if strings.Contains(server, "@") {
			server = redact([]string{server})
		}
		flags = append(flags, option("--server", server))
	}
	if g.Context != os.Getenv("NATS_CONTEXT") {
		flags = append(flags, option("--context", g.Context))
	}
	var words []string
	for _, argument := range arguments {
		words = append(words, shellWord(argument))
	}
	if slices.ContainsFunc(arguments, func(argument string) bool { return strings.HasPrefix(argument, "-") }) {
		words = slices.Concat(flags, []string{"--"}, words)
	} else {
		words = append(words, flags...)
	}
	return strings.Join(append([]string{"parley", command}, words...), " ")
}

// suggestFor spells a command for a broker other than the one that the flags lead to. The URL is
// empty for a command that starts it.
func suggestFor(broker, url, command string) string {
	command = "parley " + command
	if url != "" {
		command += " " + option("--server", url)
	}
	if namesBroker(broker) {
		command += " " + option("--broker", broker)
	}
	return command
}

// namesBroker tells whether an advised command needs --broker.
func namesBroker(broker string) bool {
	return broker != messages.DefaultBroker || os.Getenv("PARLEY_BROKER") != ""
}

// step is a line of advice: what it achieves, and the command.
func step(purpose, command string) string { return fmt.Sprintf("  %-16s %s", purpose+":", command) }
