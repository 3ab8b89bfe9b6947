package rig

import (
	"net/http"
	"net/http/httptest"
)

// MetricsPage returns what the broker serves at /metrics.
func (r *Rig) MetricsPage() string {
	page := httptest.NewRecorder()
	r.broker.Handler().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return page.Body.String()
}
