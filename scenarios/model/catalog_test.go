package model

import (
	"maps"
	"slices"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/rig"
)

const (
	parks, fails, pauses = "a", "b", "c"
	nowhere              = "nowhere"
	topic                = "news"
	maxAttempts          = 3
	day                  = 24 * time.Hour
)

var (
	services = []string{parks, fails, pauses}
	// subscribers leave out the service that is dropped now and then.
	subscribers = []string{fails, parks}
	onPoison    = map[string]messages.Poison{
		parks: messages.PoisonPark, fails: messages.PoisonFail, pauses: messages.PoisonPause,
	}
	priorities = []messages.Priority{
		{PriorityMatch: messages.PriorityMatch{Local: "a", Remote: "b"}, Level: 8},
		{PriorityMatch: messages.PriorityMatch{Remote: "a"}, Level: 3},
	}
)

func priorityOf(local, remote string) int {
	switch {
	case local == "a" && remote == "b":
		return 8
	case remote == "a":
		return 3
	default:
		return 5
	}
}

// receivers returns the services that get a post.
func receivers(to string) []string {
	if to == topic {
		return subscribers
	}
	return []string{to}
}

func (g *game) applyCatalog() {
	for _, name := range services {
		g.declared[name] = messages.Service{
			MaxAttempts: new(maxAttempts), RetryDelay: new(messages.Duration(time.Second)), OnPoison: onPoison[name],
			Indexes: g.drawIndexes(), Limits: g.drawLimits(), IDWindow: g.drawIDWindow(),
		}
	}
	g.applyServices()
}

func (g *game) applyServices() {
	g.apply(messages.Catalog{
		Services: g.declared, Priorities: priorities, Topics: map[string]messages.Topic{topic: {To: subscribers}},
	})
}

func (g *game) apply(catalog messages.Catalog) {
	g.t.Log("apply", g.text(catalog))
	rig.Admin[messages.CatalogChanges](g.rig, messages.VerbApply, catalog)
	g.rig.Advance(0) // This waits until the groups are in their new indexes and lines.
}

// changeService changes one setting, which must leave what hangs on the others as it is.
func (g *game) changeService() {
	name := pick(g, services...)
	service := g.declared[name]
	switch pick(g, "indexes", "limits", "indexes", "id_window") {
	case "indexes":
		service.Indexes = g.drawIndexes()
	case "limits":
		limits := g.drawLimits()
		g.changeLimits(name, limits)
		service.Limits = limits
	case "id_window":
		service.IDWindow = g.drawIDWindow()
	}
	g.declared[name] = service
	g.applyServices()
}

func (g *game) drawIDWindow() messages.Duration {
	return messages.Duration(pick(g, 0, 25*time.Minute, 8*day))
}

func (g *game) drawIndexes() map[string]string {
	indexes := map[string]string{}
	for _, name := range indexNames {
		if !g.oneIn(4) {
			indexes[name] = pick(g, slices.Sorted(maps.Keys(pointers))...)
		}
	}
	return indexes
}

func (g *game) drawLimits() (limits []messages.DeliveryLimit) {
	for range pick(g, 0, 1, 2) {
		limit := messages.DeliveryLimit{Concurrent: pick(g, 1, 0, 2), PerHeader: pick(g, limitHeaders...)}
		if limit.Concurrent == 0 || g.oneIn(2) {
			limit.Rate = messages.Rate{
				Count: pick(g, 2, 1, 5),
				Per:   messages.Duration(pick(g, time.Second, 5*time.Second)),
			}
		}
		limits = append(limits, limit)
	}
	return limits
}
