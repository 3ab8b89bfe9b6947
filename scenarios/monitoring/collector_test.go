package monitoring

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// collector takes OTLP on loopback.
type collector struct {
	otlp.UnimplementedTraceServiceServer
	t     *testing.T
	spans chan span
}

// span has its resource's attributes beside its own.
type span struct {
	*traces.Span
	attributes map[string]string
}

func (s span) traceparent() string { return fmt.Sprintf("00-%x-%x-01", s.TraceId, s.SpanId) }

func newCollector(t *testing.T) *collector { return &collector{t: t, spans: make(chan span, 100)} }

// overHTTP returns the collector's URL.
func (c *collector) overHTTP() string {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", func(_ http.ResponseWriter, r *http.Request) {
		var request otlp.ExportTraceServiceRequest
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = proto.Unmarshal(body, &request)
		}
		if err != nil {
			c.t.Errorf("read an export: %v", err)
		}
		c.take(&request)
	})
	server := httptest.NewServer(mux)
	c.t.Cleanup(server.Close)
	return server.URL
}

// overGRPC returns the collector's URL.
func (c *collector) overGRPC() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(c.t, err)
	server := grpc.NewServer()
	otlp.RegisterTraceServiceServer(server, c)
	go func() { _ = server.Serve(listener) }() // It ends with the test.
	c.t.Cleanup(server.Stop)
	return "http://" + listener.Addr().String()
}

func (c *collector) Export(
	_ context.Context, request *otlp.ExportTraceServiceRequest,
) (*otlp.ExportTraceServiceResponse, error) {
	c.take(request)
	return &otlp.ExportTraceServiceResponse{}, nil
}

func (c *collector) take(request *otlp.ExportTraceServiceRequest) {
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, exported := range scope.Spans {
				c.spans <- span{exported, flatten(resource.Resource.Attributes, exported.Attributes)}
			}
		}
	}
}

func flatten(lists ...[]*common.KeyValue) map[string]string {
	values := map[string]string{}
	for _, list := range lists {
		for _, pair := range list {
			values[pair.Key] = pair.Value.GetStringValue()
			if number, ok := pair.Value.Value.(*common.AnyValue_IntValue); ok {
				values[pair.Key] = strconv.FormatInt(number.IntValue, 10)
			}
		}
	}
	return values
}

func (c *collector) await(count int) (spans []span) {
	c.t.Helper()
	for len(spans) < count {
		select {
		case next := <-c.spans:
			spans = append(spans, next)
		case <-time.After(time.Minute):
			c.t.Fatalf("%d of %d spans have come: %v", len(spans), count, spans)
		}
	}
	return spans
}
