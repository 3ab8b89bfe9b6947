package goruntime

import "testing"

func TestTheCollectorsLimitLeavesRoomForGarbage(t *testing.T) {
	const process = 900
	for name, c := range map[string]struct{ needed, outside, want uint64 }{
		"all is Go's":                   {needed: 300, want: 900},
		"the store's cache is not":      {needed: 300, outside: 200, want: 700},
		"the live heap nears the limit": {needed: 680, outside: 200, want: 850},
		"nothing is left for Go":        {needed: 40, outside: 1000, want: 72},
	} {
		got := memoryUse{needed: c.needed << 20, outside: c.outside << 20}.limit(process << 20)
		if got != c.want<<20 {
			t.Errorf("%s: the limit is %d MiB, want %d", name, got>>20, c.want)
		}
	}
}
