package work

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/parley/parley/actors/tracing"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
)

// flushPatience is how long a collector that is down may hold up the exit.
const flushPatience = 3 * time.Second

// exportTurns has a service's turns exported as OpenTelemetry's environment variables say. Without an
// endpoint they are not traced. Call flush before the exit.
func exportTurns(ctx context.Context, service string, log *slog.Logger) (_ worker.Option, flush func(), _ error) {
	variable, endpoint := otlpSetting("ENDPOINT")
	disabled := strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none"
	if endpoint == "" || disabled {
		return worker.WithTracer(nil), func() {}, nil
	}
	// The library would take its own default in the place of a bad one.
	address, err := url.Parse(endpoint)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, nil, fmt.Errorf("%s must be an http or https URL, such as http://localhost:4318", variable)
	}
	warn := func(err error) { log.Warn("cannot export spans", "error", err) }
	otel.SetErrorHandler(otel.ErrorHandlerFunc(warn))
	origin, err := resource.New(ctx,
		resource.WithAttributes(semconv.ServiceName(service)), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, nil, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := newSpanExporter(ctx)
	if err != nil {
		return nil, nil, err
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(origin))
	return tracing.Turns(tracing.WithProvider(provider)), func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushPatience)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			warn(err)
		}
	}, nil
}

func newSpanExporter(ctx context.Context) (sdk.SpanExporter, error) {
	variable, protocol := otlpSetting("PROTOCOL")
	switch cmp.Or(protocol, "http/protobuf") {
	case "http/protobuf", "http/json":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		const text = "%s is %s; it must be http/protobuf, http/json or grpc"
		return nil, fmt.Errorf(text, variable, messages.Quote(protocol))
	}
}

// otlpSetting returns a setting for traces or else that for all signals, and the variable that has it.
func otlpSetting(name string) (variable, value string) {
	for _, prefix := range []string{"OTEL_EXPORTER_OTLP_TRACES_", "OTEL_EXPORTER_OTLP_"} {
		variable = prefix + name
		value = strings.TrimSpace(os.Getenv(variable))
		if value != "" {
			break
		}
	}
	return variable, value
}
