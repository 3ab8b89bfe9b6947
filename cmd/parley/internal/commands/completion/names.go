package completion

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/commands/declare"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// completionPatience keeps a broker that is away from holding up the prompt.
const completionPatience = messages.Duration(500 * time.Millisecond)

// predictors give the words for each predictor tag.
func predictors(ctx context.Context, parser *kong.Kong, g *cli.Globals, line string) map[string]complete.Predictor {
	// The line is unfinished, so its mistakes are passed over; its connection flags still count.
	words := strings.Fields(line)
	traced, _ := kong.Trace(parser, words[min(1, len(words)):])
	_ = traced.Reset()
	_, _ = traced.Apply()
	g.Timeout = completionPatience

	fromCatalog := func(names func(*messages.Catalog) []string) complete.PredictFunc {
		return func(complete.Args) []string {
			catalog, err := cli.AskCatalog(ctx, g)
			if err != nil {
				return nil
			}
			return names(catalog)
		}
	}
	declared := func(kind string) complete.PredictFunc {
		return fromCatalog(func(catalog *messages.Catalog) []string {
			return declaredNames(catalog, declare.ObjectKind(kind))
		})
	}
	receivers := fromCatalog(func(catalog *messages.Catalog) []string {
		return append(declaredNames(catalog, messages.KindService), declaredNames(catalog, messages.KindTopic)...)
	})
	indexes := fromCatalog(func(catalog *messages.Catalog) []string {
		return slices.Sorted(maps.Keys(catalog.Services[typed(traced, "service")].Indexes))
	})
	groupsOf := func(service string) complete.PredictFunc {
		return func(args complete.Args) (names []string) {
			query := messages.GroupsQuery{Service: service, Prefix: args.Last}
			if page, err := cli.AskAdmin(ctx, g, (*client.Admin).Groups, query); err == nil {
				for _, group := range page.Groups {
					names = append(names, group.Name)
				}
			}
			return names
		}
	}
	return map[string]complete.Predictor{
		"service":   declared("service"),
		"contract":  declared("contract"),
		"type":      declared("message-type"),
		"declared":  declared(typed(traced, "kind")),
		"group":     groupsOf(typed(traced, "service")),
		"own-group": groupsOf(typed(traced, "as")),
		"schedule":  declared("schedule"),
		"receiver":  receivers,
		"index":     indexes,
		"kind": complete.PredictSet(
			"service", "contract", "message-type", "priority", "source", "sink", "topic", "schedule"),
		"cause": complete.PredictSet(
			"unread", "undelivered", "skipped", "failed", "dropped", "rejected", "invalid", "missed"),
	}
}

// typed returns what the line has for an argument or a flag.
func typed(traced *kong.Context, name string) string {
	for _, step := range traced.Path {
		value := step.Positional
		if step.Flag != nil {
			value = step.Flag.Value
		}
		if value != nil && value.Name == name {
			return value.Target.String()
		}
	}
	return ""
}

func declaredNames(catalog *messages.Catalog, kind messages.ObjectKind) []string {
	switch kind {
	case messages.KindService:
		return slices.Sorted(maps.Keys(catalog.Services))
	case messages.KindContract:
		return slices.Sorted(maps.Keys(catalog.Contracts))
	case messages.KindMessageType:
		return slices.Sorted(maps.Keys(catalog.MessageTypes))
	case messages.KindSource:
		return slices.Sorted(maps.Keys(catalog.Sources))
	case messages.KindTopic:
		return slices.Sorted(maps.Keys(catalog.Topics))
	case messages.KindSchedule:
		return slices.Sorted(maps.Keys(catalog.Schedules))
	case messages.KindSink:
		return catalog.Sinks
	default:
		return nil
	}
}
