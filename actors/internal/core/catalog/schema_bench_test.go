package catalog

import (
	"strings"
	"testing"

	"github.com/parley/parley/actors/internal/core/pattern"
)

func BenchmarkAnOrderOf100Lines(b *testing.B) {
	const line = `{"sku":"BOLT-1042","count":12}`
	body := []byte(`{"lines":[` + strings.Repeat(line+",", 99) + line + `]}`)
	const order = `{"type":"object","required":["lines"],"properties":{"lines":{"type":"array","items":{
		"type":"object","required":["sku","count"],"properties":{
			"sku":{"type":"string","pattern":"^[A-Z]+-[0-9]+$"},"count":{"type":"integer","minimum":1}}}}}}`
	schema := newSchemaCopies([]byte(order), pattern.Compile)
	b.ReportAllocs()
	for b.Loop() {
		if err := schema.check(body, &commitBudget{request: &Budget{}}); err != nil {
			b.Fatal(err)
		}
	}
}
