package messages

import (
	"fmt"
	"strings"
	"testing"
)

func TestLongListsAreRefusedBeforeTheyAreDecoded(t *testing.T) {
	ops := `{"ops":[` + strings.Repeat("{},", MaxOps) + `{}]}`
	for _, shape := range []string{`%s`, `{"commit":%s}`, `{"requests":[{"commit":%s}]}`} {
		if refusal := checkLists(fmt.Appendf(nil, shape, ops)); refusal == nil || refusal.Code != TooLarge {
			t.Errorf("%s gives %v", shape, refusal)
		}
	}
}
