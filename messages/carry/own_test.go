package carry_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/parley/parley/messages/carry"
)

// recalls reports whether a text that was noted is taken for its own encoding.
func recalls[T any](text string) bool {
	var own carry.Own[T]
	own.Note([]byte(text))
	return string(own.Before([]byte(text))) == text
}

func TestOnlyATypeThatKeepsAllItWroteRecallsIt(t *testing.T) {
	type tree struct {
		At       time.Time
		Children map[string][]*tree
	}
	for name, test := range map[string]struct{ got, want bool }{
		"number":       {recalls[int]("1"), true},
		"tree":         {recalls[tree]("{}"), true},
		"interface":    {recalls[map[string][]any](`{"n":[9007199254740993]}`), false},
		"own methods":  {recalls[struct{ Raw *json.RawMessage }](`{"Raw":1}`), false},
		"dropped part": {recalls[struct{ Old carry.Dropped }]("{}"), false},
	} {
		if test.got != test.want {
			t.Errorf("%s: got %t", name, test.got)
		}
	}
}

func TestATextOfAnotherProgramIsNotRecalled(t *testing.T) {
	var own carry.Own[struct{ N int }]
	own.Note([]byte(`{"N":1}`))
	if before := own.Before([]byte(`{"N":1,"x":1}`)); before != nil {
		t.Errorf("got %s", before)
	}
	if zero := own.Before(nil); string(zero) != `{"N":0}` {
		t.Errorf("the zero value is %s", zero)
	}
}
