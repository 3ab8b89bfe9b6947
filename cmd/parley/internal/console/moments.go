package console

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/parley/parley/actors/replay"
)

// timeline is what the time slider needs.
type timeline struct {
	replay.Span
	Broker   string `json:"broker"`
	ReadOnly bool   `json:"read_only"`
	// At is absent for the present of a running broker.
	At *replay.Point `json:"at,omitzero"`
}

func (c *console) timeline(
	ctx context.Context, history *replay.History, at replay.At, _ struct{},
) (line timeline, err error) {
	line = timeline{Broker: c.Broker, ReadOnly: c.Admin == nil}
	line.Span, err = history.Span(ctx)
	if err != nil || at.IsZero() && !line.ReadOnly {
		return line, err
	}
	moment, err := history.At(ctx, at)
	if err == nil {
		line.At = &moment.Point
	}
	return line, err
}

// now is the time from which a time ago counts. For stored data that is its end.
func (c *console) now(ctx context.Context) (time.Time, error) {
	if c.Admin != nil {
		return time.Now(), nil
	}
	history, err := c.history()
	if err != nil {
		return time.Time{}, err
	}
	span, err := history.Span(ctx)
	return span.Latest.Time, err
}

func (c *console) parseAt(ctx context.Context, text string) (replay.At, error) {
	if text == "" {
		return replay.At{}, nil
	}
	now, err := c.now(ctx)
	if err != nil {
		return replay.At{}, err
	}
	return replay.ParseAt(text, now)
}

type momentQuery struct {
	Text string `json:"text"`
	// Near is the time that the page shows. It gives the day to a time without one.
	Near time.Time `json:"near"`
}

// findMoment reads what was typed into "Go to". It returns nil for the latest moment.
func (c *console) findMoment(
	ctx context.Context, history *replay.History, _ replay.At, query momentQuery,
) (*replay.Point, error) {
	now, err := c.now(ctx)
	if err != nil {
		return nil, err
	}
	at, err := replay.ParseAt(respell(query.Text, query.Near, now), now)
	if err != nil || at.IsZero() {
		return nil, err
	}
	moment, err := history.At(ctx, at)
	if err != nil {
		return nil, err
	}
	return &moment.Point, nil
}

// These are the ways in which the pages print a moment.
var (
	printedPosition = regexp.MustCompile(`^(?:.*position |[\d:.]+:[\d.]+\s+)(\d+)$`)
	printedTime     = regexp.MustCompile(`^(\d{4}-\d\d-\d\d )?(\d\d:\d\d:\d\d)(\.\d{3})?(?: UTC)?$`)
	printedAge      = regexp.MustCompile(`^((?:\d+[dhms] ?)+)ago$`)
)

// respell turns a moment that a page has printed into what [replay.ParseAt] reads. Other text stays.
func respell(text string, near, now time.Time) string {
	text = strings.TrimSpace(text)
	if match := printedPosition.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	if match := printedAge.FindStringSubmatch(text); match != nil {
		return strings.ReplaceAll(match[1], " ", "")
	}
	match := printedTime.FindStringSubmatch(text)
	if match == nil {
		return text
	}
	day := match[1]
	clock := match[2]
	millis := match[3]
	if day == "" {
		day = nearestDay(clock, near, now) + " "
	}
	printed, err := time.Parse(time.DateTime, day+clock+millis)
	if err != nil {
		return text
	}
	// A printed time is cut, so what it stands beside happened up to one unit later.
	unit := time.Millisecond
	if millis == "" {
		unit = time.Second
	}
	return printed.Add(unit - 1).Format(time.RFC3339Nano)
}

// nearestDay returns the day on which a time of day is nearest to near, and has come.
func nearestDay(clock string, near, now time.Time) string {
	latest := near.Add(12 * time.Hour).UTC()
	if near.IsZero() || latest.After(now) {
		latest = now.UTC()
	}
	if near.After(latest) {
		latest = near.UTC()
	}
	if clock > latest.Format(time.TimeOnly) {
		latest = latest.AddDate(0, 0, -1)
	}
	return latest.Format(time.DateOnly)
}
