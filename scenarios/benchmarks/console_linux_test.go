package benchmarks

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"testing"
)

// The questions are those of the console's pages, one at a time.
func BenchmarkConsole(b *testing.B) {
	for _, groups := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(groups, " groups"), func(b *testing.B) {
			s := newSite(b, plainCatalog)
			s.begin(b, groups/2)
			for _, page := range []struct{ name, path string }{
				{"groups", "groups?q=" + url.QueryEscape(`{"service":"a"}`)},
				{"groups in the past", "groups?at=4&q=" + url.QueryEscape(`{"service":"a"}`)},
				{"log", "log"},
				{"trace", "trace?q=" + url.QueryEscape(`{"dialog":"~d7"}`)},
			} {
				b.Run(page.name, func(b *testing.B) {
					s.measure(b, callers(1, 1, func(context.Context, int) error {
						if status, body := s.Get("/api/" + page.path); status != http.StatusOK {
							return fmt.Errorf("status %d: %s", status, body)
						}
						return nil
					}))
				})
			}
		})
	}
}
