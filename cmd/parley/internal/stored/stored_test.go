package stored

import (
	"strings"
	"testing"

	"github.com/parley/parley/persistence"
)

func TestDamageInARunningBrokerHasAWayOutForEachKindOfJournal(t *testing.T) {
	advice := Explain(persistence.ErrBadSnapshot, "").Error()
	for _, want := range []string{"parley repair --data DIR", "--cluster or --journal", "empty directory", "--restore"} {
		if !strings.Contains(advice, want) {
			t.Errorf("%q is not in: %s", want, advice)
		}
	}
}
