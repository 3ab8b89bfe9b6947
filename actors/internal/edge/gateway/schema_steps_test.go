package gateway

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/messages"
)

// costlyCatalog has a type whose every body passes, after two thirds of the steps that one body may take.
func costlyCatalog() string {
	const levels = 14
	var defs strings.Builder
	for level := range levels {
		fmt.Fprintf(&defs, `"d%d":{"allOf":[{"$ref":"#/$defs/d%[2]d"},{"$ref":"#/$defs/d%[2]d"}]},`, level, level+1)
	}
	const catalog = `{"message_types":{"costly":{"schema":{"$ref":"#/$defs/d0","$defs":{%s"d%d":{}}}}}}`
	return fmt.Sprintf(catalog, &defs, levels)
}

func newCostlyBench(tb testing.TB) *bench {
	tb.Helper()
	b := newBench(tb)
	if refusal := b.send("admin.apply", &nats.Msg{Data: []byte(costlyCatalog())}); refusal != nil {
		tb.Fatal(refusal)
	}
	return b
}

func costlyCommit(bodies int) string {
	const post = `{"op":"post","to":"a","type":"costly","body":1}`
	return `{"ops":[` + strings.Repeat(post+",", bodies-1) + post + `]}`
}

func TestABatchOutOfSchemaStepsBlamesNoBody(t *testing.T) {
	t.Parallel()
	b := newCostlyBench(t)
	item := `{"commit":` + costlyCommit(1) + `}`
	batch := []byte(`{"requests":[` + strings.Repeat(item+",", 999) + item + `]}`)
	request, _, refusal := b.decodeAPI(messages.VerbBatch, broker.Caller{Name: "a"}, batch)
	if refusal != nil {
		t.Fatal(refusal)
	}
	for i := range request.Items {
		request.Items[i].Verdicts.Finish()
	}
	verdict := func(item *broker.Item) *messages.Error {
		return b.engine.Catalog().CheckOp(&item.Commit.Ops[0], "costly", item.Verdicts)
	}
	first := verdict(&request.Items[0])
	last := verdict(&request.Items[999])
	if first != nil || last == nil || last.Code != messages.Busy {
		t.Errorf("the first commit got %v, and the last %v", first, last)
	}
}
