package stored

import (
	"strings"
	"testing"

	"github.com/parley/parley/persistence"
)

func TestDamageInARunningBrokerHasAWayOutForEachKindOfJournal(t *testing.T) {
	advice := Explain(persistence.ErrBadSnapshot, "").Error()
	wanted := []string{"parley repair --data DIR", "--cluster or --journal", "empty directory", "--restore"}
	for _, want := range wanted {
		if !strings.Contains(advice, want) {
			t.Errorf("%q is not in: %s", want, advice)
		}
	}
}
