package gateway

import (
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// excess is input far past a limit, in a request as large as is read at all.
type excess struct {
	name, subject, data string
	want                messages.Code
}

func excesses() []excess {
	const mostBytes = messages.EmbeddedMaxPayloadBytes/2 - 256
	fill := func(item string) string { return strings.Repeat(item, mostBytes/len(item)) }
	nest := func(opening, closing string, depth int) string {
		return strings.Repeat(opening, depth) + "{}" + strings.Repeat(closing, depth)
	}
	members := func(value string) string {
		var text strings.Builder
		for i := 0; text.Len() < mostBytes; i++ {
			text.WriteString(`"` + strconv.FormatInt(int64(i), 36) + `":` + value + ",")
		}
		return `{` + text.String() + `"-":` + value + `}`
	}
	const commit, apply, post = "api.commit.a", "admin.apply", `{"ops":[{"op":"post","to":"a",`
	longCommit := `{"commit":{"ops":[` + strings.Repeat("{},", 9000) + `{}]}},`
	return []excess{
		{"long request", commit, fill("x") + fill("x"), messages.TooLarge},
		{"long body", commit, post + `"body_text":"` + fill("x") + `"}]}`, messages.TooLarge},
		{"long post", "post.a", fill("x") + fill("x"), messages.TooLarge},
		{"long integer", "api.state.a",
			`{"command":"Increment","key":"k","ttl":"1h","value":` + fill("9") + `}`, messages.BadRequest},
		{"long duration", "api.receive.a", `{"wait":"` + fill("1s") + `"}`, messages.BadRequest},
		{"long field name", commit, `{"` + fill("x") + `":1}`, messages.BadRequest},
		{"deep body", commit, post + `"body":` + nest("[", "]", messages.MaxDepth) + `}]}`, messages.TooLarge},
		{"endless nesting", commit, post + `"body":` + fill("["), messages.BadRequest},
		{"endless nesting in a batch", "api.batch.a",
			`{"requests":[{"state":{"value":` + fill(`{"a":`), messages.BadRequest},
		{"deep schema", apply,
			`{"message_types":{"t":{"schema":` + nest(`{"not":`, "}", 9000) + `}}}`, messages.BadRequest},
		{"many operations", commit, `{"ops":[` + fill("{},") + `{}]}`, messages.TooLarge},
		{"many requests", "api.batch.a", `{"requests":[` + fill("{},") + `{}]}`, messages.TooLarge},
		{"many requests after a mistake", "api.batch.a", `{"requests":[` + fill("1,") + `1]}`, messages.TooLarge},
		{"many operations after a mistake", "api.batch.a",
			`{"requests":[1,` + fill(longCommit) + `1]}`, messages.TooLarge},
		{"one long commit after a mistake", "api.batch.a",
			`{"requests":[1,{"commit":{"ops":[` + fill("{},") + `{}]}}]}`, messages.TooLarge},
		{"many costly bodies", commit, costlyCommit(messages.MaxOps), messages.InvalidBody},
		{"many handles", commit, `{"ops":[{"op":"send","handles":[` + fill(`"",`) + `""]}]}`, messages.TooLarge},
		{"many headers", commit, post + `"headers":` + members(`""`) + `}]}`, messages.TooLarge},
		{"many services", apply, `{"services":` + members("{}") + `}`, messages.TooLarge},
		{"many priorities", apply, `{"priorities":[` + fill("{},") + `{}]}`, messages.TooLarge},
	}
}

func (e *excess) check(b *bench, message *nats.Msg) {
	if refusal := b.send(e.subject, message); refusal == nil || refusal.Code != e.want {
		b.tb.Errorf("%s: got %.200v; want %s", e.name, refusal, e.want)
	}
}

func TestExcessIsRefused(t *testing.T) {
	t.Parallel()
	b := newCostlyBench(t)
	for _, e := range excesses() {
		e.check(b, &nats.Msg{Data: []byte(e.data)})
	}
	b.checkRebuilds()
}

func BenchmarkExcess(b *testing.B) {
	for _, e := range excesses() {
		b.Run(e.name, func(b *testing.B) {
			target := newCostlyBench(b)
			message := &nats.Msg{Data: []byte(e.data)}
			b.ReportAllocs()
			for b.Loop() {
				e.check(target, message)
			}
		})
	}
}
