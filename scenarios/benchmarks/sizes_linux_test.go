package benchmarks

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

func BenchmarkBodies(b *testing.B) {
	for _, body := range []struct {
		name           string
		make           func(size int) client.Content
		bytes, readers int
	}{
		{"16 B", padded, 16, 256},
		{"4 KiB", padded, 4 * kibibyte, 256},
		{"4 KiB binary", noise, 4 * kibibyte, 256},
		{"100 KiB", padded, 100 * kibibyte, 8},
		{"1 MiB", padded, mebibyte, 8},
		{"1 MiB binary", noise, mebibyte, 8},
	} {
		row(b, "turns, "+body.name, func(b *testing.B, s *site) {
			s.fill(b, 4*body.readers, mebibyte/max(body.bytes, kibibyte), func(ops *client.Ops, _ int) {
				ops.Begin(service).Send(body.make(body.bytes))
			})
			s.measure(b, s.turns(body.readers, bouncer))
		})
	}
}

func BenchmarkGroups(b *testing.B) {
	row(b, "2/turns", func(b *testing.B, s *site) {
		s.begin(b, 1)
		s.measure(b, s.turns(1, bouncer))
	})
	for _, groups := range []int{10_000, 100_000, 1_000_000} {
		row(b, fmt.Sprint(groups), func(b *testing.B, s *site) {
			s.begin(b, groups/2)
			b.Run("turns", func(b *testing.B) { s.measure(b, s.turns(256, bouncer)) })
			b.Run("status and a page of groups", func(b *testing.B) {
				s.measure(b, callers(1, 1, func(ctx context.Context, _ int) error {
					_, err := s.admin.Status(ctx, messages.StatusQuery{})
					if err == nil {
						_, err = s.admin.Groups(ctx, messages.GroupsQuery{Service: service})
					}
					return err
				}))
			})
		})
	}
}

// One group has a backlog, which stays as long: each message is posted to it again.
func BenchmarkHotGroup(b *testing.B) {
	post := func(ops *client.Ops, _ int) { ops.Post(service, small(), client.ToGroup("hot")) }
	again := worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
		for range tx.Messages() {
			post(&tx.Ops, 0)
		}
		return nil
	})
	for _, hot := range []struct{ backlog, perTurn int }{{100_000, 1}, {10_000, 100}, {100_000, 100}} {
		row(b, fmt.Sprintf("messages, %d waiting, %d a turn", hot.backlog, hot.perTurn), func(b *testing.B, s *site) {
			s.fill(b, hot.backlog, 1000, post)
			s.measure(b, s.turns(8, again, worker.MaxMessages(hot.perTurn)))
		})
	}
}

func BenchmarkValidation(b *testing.B) {
	const schema = `"json_schema","schema":{"type":"object","required":["lines"],"properties":{
		"lines":{"type":"array","items":{"type":"object","required":["sku","count"],"properties":{
			"sku":{"type":"string","pattern":"^[A-Z]+-[0-9]+$"},"count":{"type":"integer","minimum":1}}}}}}`
	const xmlLine = `<line sku="BOLT-1042" count="12"/>`
	order := func(lines int) client.Content {
		const line = `{"sku":"BOLT-1042","count":12}`
		return jsonBody(`{"lines":[` + strings.Repeat(line+",", lines-1) + line + `]}`)
	}
	for _, check := range []struct {
		name, validation string
		body             client.Content
	}{
		{"100 lines, JSON", `"json"`, order(100)},
		{"100 lines, schema", schema, order(100)},
		{"1000 lines, schema", schema, order(1000)},
		{"100 lines, XML", `"xml"`, client.Text("", "<order>"+strings.Repeat(xmlLine, 100)+"</order>")},
	} {
		b.Run("posts of "+check.name, func(b *testing.B) {
			s := newSite(b, `{"message_types":{"order":{"validation":`+check.validation+`}},
				"contracts":{"ordering":{"order":"initiator"}},"services":{"a":{"contracts":["ordering"]}}}`)
			s.measure(b, s.commits(64, 1, func(ops *client.Ops) { ops.Post(service, check.body) }))
		})
	}
}

// One caller keeps sending commits that take nearly all the steps allowed. The figures are another's.
func BenchmarkBesideACostlySchema(b *testing.B) {
	const levels = 14
	var defs strings.Builder
	for level := range levels {
		fmt.Fprintf(&defs, `"d%d":{"allOf":[{"$ref":"#/$defs/d%[2]d"},{"$ref":"#/$defs/d%[2]d"}]},`, level, level+1)
	}
	s := newSite(b, fmt.Sprintf(`{"services":{"a":{}},"message_types":{"costly":{"validation":"json_schema",
		"schema":{"$ref":"#/$defs/d0","$defs":{%s"d%d":{}}}}}}`, &defs, levels))
	costly := client.New(s.Connect(), service)
	unnoted := func(ctx context.Context, _ *meter) error {
		for {
			_, err := costly.Do(ctx, func(ops *client.Ops) {
				for range 30 {
					ops.Post(service, client.Type[int]("costly").New(1))
				}
			})
			if err != nil {
				return err
			}
		}
	}
	s.measure(b, unnoted, s.commits(1, 1, func(ops *client.Ops) { ops.Post(service, small()) }))
}
