// Sends the trace that sdks.test.mjs expects, as the OTEL_* variables say, and prints its id.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

func newExporter(ctx context.Context) (sdk.SpanExporter, error) {
	if os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL") == "grpc" {
		return otlptracegrpc.New(ctx)
	}
	return otlptracehttp.New(ctx)
}

func main() {
	ctx := context.Background()
	exporter, err := newExporter(ctx)
	if err != nil {
		log.Fatal(err)
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter))
	tracer := provider.Tracer("send-trace")

	inParent, parent := tracer.Start(ctx, "checkout", trace.WithSpanKind(trace.SpanKindServer))
	_, child := tracer.Start(inParent, "charge",
		trace.WithSpanKind(trace.SpanKindClient),
		trace.WithLinks(trace.LinkFromContext(inParent, attribute.String("reason", "retry"))),
		trace.WithAttributes(
			attribute.String("text", "naïve ☕ 🚀"),
			attribute.Int("integer", -42),
			attribute.Float64("double", 0.25),
			attribute.Bool("boolean", true),
			attribute.IntSlice("list", []int{1, 2}),
		))
	child.AddEvent("declined", trace.WithAttributes(attribute.Int("attempt", 3)))
	child.SetStatus(codes.Error, "no funds")
	child.End()
	parent.End()

	if err := provider.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(parent.SpanContext().TraceID())
}
