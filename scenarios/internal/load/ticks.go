package load

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const calendar = "calendar"

// Ticks declares schedules that miss no tick, each with a group in which its ticks pile up. Together
// they tick so often that a fault is likely to meet one on its way to the disk.
func (l *Load) Ticks() {
	const count, apart = 20, 13 * time.Millisecond
	l.tb.Helper()
	schedules := map[string]messages.Schedule{}
	for i := range count {
		name := fmt.Sprint("schedule-", i)
		every := messages.MinEvery + messages.Duration(time.Duration(i)*apart)
		schedules[name] = messages.Schedule{Every: every, Missed: messages.MissedAll, To: calendar, Group: name}
	}
	l.apply(messages.Catalog{Services: map[string]messages.Service{calendar: {}}, Schedules: schedules})
	applied := time.Now()
	l.auditAndDrop(calendar, func(conn *nats.Conn) {
		admin := client.NewAdmin(conn)
		end := time.Now()
		total := 0
		for name, schedule := range schedules {
			every := time.Duration(schedule.Every)
			ticks := l.ticksUntil(admin, name, end.Add(-every))
			if ticks[0].After(applied.Add(every)) {
				l.tb.Errorf("%s was applied by %s, but first fired for %s", name, applied, ticks[0])
			}
			for i, tick := range ticks[1:] {
				if tick.Sub(ticks[i]) != every {
					l.tb.Errorf("%s ticks every %s, but fired for %s and then for %s", name, every, ticks[i], tick)
				}
			}
			total += len(ticks)
			_, err := admin.Drop(patient(l.tb), messages.Drop{Kind: messages.KindSchedule, Name: name})
			must(l.tb, err)
		}
		l.tb.Logf("%d ticks", total)
	})
}

func (l *Load) apply(catalog messages.Catalog) {
	l.tb.Helper()
	_, err := client.NewAdmin(l.connect()).Apply(patient(l.tb), messages.Apply{Catalog: catalog})
	must(l.tb, err)
}

// auditAndDrop is for a service whose work never ends. It goes first, since other audits want nothing left.
func (l *Load) auditAndDrop(service string, audit func(*nats.Conn)) {
	l.audits = slices.Insert(l.audits, 0, audit, func(conn *nats.Conn) {
		admin := client.NewAdmin(conn)
		_, err := admin.Drop(patient(l.tb), messages.Drop{Kind: messages.KindService, Name: service})
		must(l.tb, err)
		dropped := messages.DeadSelection{
			DeadFilter: messages.DeadFilter{Service: service, Cause: messages.DeadDropped},
		}
		_, err = admin.DeleteDead(patient(l.tb), messages.DeadDelete{DeadSelection: dropped})
		must(l.tb, err)
	})
}

// ticksUntil returns those that wait in a schedule's group, once they reach past a moment.
func (l *Load) ticksUntil(admin *client.Admin, name string, moment time.Time) (ticks []time.Time) {
	l.tb.Helper()
	query := messages.PeekQuery{Service: calendar, Group: name, Page: messages.Page{Limit: messages.MaxPage}}
	Eventually(l.tb, func(ctx context.Context) error {
		peeked, err := admin.Peek(ctx, query)
		if err != nil {
			return err
		}
		ticks = nil
		for _, group := range peeked.Groups {
			for _, message := range group.Messages {
				tick, err := time.Parse(time.RFC3339Nano, message.Headers[messages.HeaderScheduled])
				must(l.tb, err)
				ticks = append(ticks, tick)
			}
		}
		if len(ticks) == 0 || ticks[len(ticks)-1].Before(moment) {
			return fmt.Errorf("%s has not fired past %s: %v", name, moment, ticks)
		}
		return nil
	})
	return ticks
}
