package broker

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

// A store that an earlier build wrote is read as it is, unless its layout has another number.
func TestTheLayoutIsRaisedWhenTheRowsChange(t *testing.T) {
	digests := map[int]string{
		1: "7718cfda5e642d22", 2: "222fb5745e910fa8", 3: "b35ff29fe6110766", 5: "edf762d70f5bd73b",
	}

	store := table.NewMemory()
	c := newCoreOn(t, store, 0)
	operate[messages.CatalogChanges](c, messages.VerbApply, `{"sinks":["out"]}`)
	c.fillDialog(2 * messages.MaxUnreadAtOnce)
	c.fill(50, postApart)
	c.fill(50, postTogether)
	c.run("", timerIn("g", "t", time.Hour))
	c.giveBack(messages.Rollback{Tx: c.take(messages.Receive{Group: "g1"}).Tx, GiveUp: true})
	operate[messages.Affected](c, messages.VerbSkip, `{"service":"a","group":"g2"}`)
	c.take(messages.Receive{Group: "g3"})
	request(t, c.Broker, `{"commit":{"id":"i","ops":[{"op":"end","handle":"~t1"},{"op":"begin","to":"a","handle":"h"},
		{"op":"publish","subject":"out"},{"op":"set_state","group":"g","value":1},
		{"op":"state","command":"TryAdd","key":"k","ttl":"1h","value":"`+strings.Repeat("x", 2000)+`"}]}}`)
	if !c.dead.HasSetAside() {
		t.Fatal("the last commit was refused")
	}
	c.writeBack()

	sum := sha256.New()
	err := store.Scan(nil, []byte{table.Reserved}, func(key, value []byte) bool {
		_, err := fmt.Fprintf(sum, "%q %q", key, value)
		return err == nil
	})
	if got := fmt.Sprintf("%x", sum.Sum(nil)[:8]); err != nil || got != digests[Layout] {
		t.Errorf("the rows have the digest %s (%v). If their fields have changed, raise Layout; "+
			"then note the digest here", got, err)
	}
}
