package worker_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
)

func TestAPanicNamesItsPlaceFirst(t *testing.T) {
	var absent map[int]int
	count := -1
	for want, fault := range map[string]func(){
		"assignment to entry in nil map": func() { absent[0]++ },
		"strings: negative Repeat count": func() { t.Log(strings.Repeat("a", count)) },
		"one":                            func() { panic("one\ntwo") },
	} {
		handler := worker.HandlerFunc(func(context.Context, *worker.Tx) error { fault(); return nil })
		past := worker.PastTurn{Outcome: worker.Failed, Failure: "panic: " + want + ", at panic_test.go:1"}
		past.Delivery.Messages = []messages.Message{{}}
		got := past.Rerun(t.Context(), handler)
		first, stack, _ := strings.Cut(fmt.Sprint(got.Err), "\n")
		if !regexp.MustCompile(`^panic: ` + want + `, at panic_test\.go:\d+$`).MatchString(first) {
			t.Errorf("the first line is %q", first)
		}
		hiddenFrame := regexp.MustCompile(`(?m)^runtime\.|actors/worker\.`)
		if !strings.Contains(stack, t.Name()) || hiddenFrame.MatchString(stack) {
			t.Errorf("the stack is\n%s", stack)
		}
		if got.Differences != nil {
			t.Errorf("a panic that has only moved differs: %q", got.Differences)
		}
	}
}
