package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/messages"
)

// Suggest spells a command that reaches the same broker as this one, less any credentials. The
// argument is a user's text, or empty; the flags are already quoted.
func (g *Globals) Suggest(command, argument string, flags ...string) string {
	if argument == "" {
		return g.spell(command, nil, flags)
	}
	return g.spell(command, []string{argument}, flags)
}

// SuggestAbout is Suggest for a command whose arguments are a service and a group.
func (g *Globals) SuggestAbout(command, service, group string) string {
	return g.spell(command, []string{service, group}, nil)
}

func (g *Globals) spell(command string, arguments, flags []string) string {
	if namesBroker(g.Broker) {
		flags = append(flags, shell.Flag("--broker", g.Broker))
	}
	if g.OneBroker && os.Getenv("PARLEY_ONE_BROKER") == "" {
		flags = append(flags, "--one-broker")
	}
	if g.Server != os.Getenv("NATS_URL") && g.Server != "" {
		flags = append(flags, shell.Flag("--server", WithoutCredentials(g.Server)))
	}
	if g.Context != os.Getenv("NATS_CONTEXT") {
		flags = append(flags, shell.Flag("--context", g.Context))
	}
	var words []string
	for _, argument := range arguments {
		words = append(words, shell.Word(argument))
	}
	if slices.ContainsFunc(arguments, func(argument string) bool { return strings.HasPrefix(argument, "-") }) {
		words = slices.Concat(flags, []string{"--"}, words)
	} else {
		words = append(words, flags...)
	}
	return strings.Join(append([]string{"parley", command}, words...), " ")
}

// SuggestFor spells a command for a broker other than the one that the flags lead to. The URL is
// empty for a command that starts it.
func SuggestFor(broker, url, command string) string {
	command = "parley " + command
	if url != "" {
		command += " " + shell.Flag("--server", url)
	}
	if namesBroker(broker) {
		command += " " + shell.Flag("--broker", broker)
	}
	return command
}

// namesBroker tells whether an advised command needs --broker.
func namesBroker(broker string) bool {
	return broker != messages.DefaultBroker || os.Getenv("PARLEY_BROKER") != ""
}

// DescribeClock tells of a broker whose time is not its host's.
func DescribeClock(g *Globals, status *messages.Status) []string {
	gap := status.Clock
	if gap == nil {
		return nil
	}
	finding := "CLOCK: the broker's time is " + display.Instant(status.Time) +
		", and its host's " + display.Instant(gap.HostTime) + ". "
	if gap.DoubtedFor > 0 {
		finding += "The host's has leapt, and will be believed if that lasts another " + gap.DoubtedFor.String() + "."
	} else {
		finding += "The broker's runs a tenth slow until they meet."
	}
	return []string{finding, display.Step("If the host's is right", g.Suggest("clock reset", ""))}
}
