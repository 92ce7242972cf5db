// Package tracing shows the publishing of an event as a span in the trace that wrote its row.
package tracing

import (
	"context"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/cdc/cdc/sink"
)

// A Tracer sends spans to a collector. It drops them rather than hold up a source.
type Tracer struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// New returns a tracer for the URL of a collector's OTLP/HTTP traces.
func New(ctx context.Context, url string, log *zap.Logger) (*Tracer, error) {
	exporter, err := otlptrace.New(ctx, collector(url))
	if err != nil {
		return nil, err
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "cdc")), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("spans were lost", zap.Error(err)) }))
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))
	return &Tracer{provider, provider.Tracer("cdc")}, nil
}

// Published makes a span, from a moment until now, for each record whose traceparent is sampled.
func (t *Tracer) Published(source string, records []sink.Record, began time.Time) {
	for i := range records {
		r := &records[i]
		header := r.Header("traceparent")
		if header == nil {
			continue
		}
		parent := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": string(header)})
		if !trace.SpanContextFromContext(parent).IsSampled() {
			continue
		}
		_, span := t.tracer.Start(parent, "send "+r.Topic, trace.WithSpanKind(trace.SpanKindProducer), trace.WithTimestamp(began), trace.WithAttributes(
			attribute.String("messaging.system", "kafka"), attribute.String("messaging.operation.type", "send"),
			attribute.String("messaging.destination.name", r.Topic), attribute.String("messaging.message.id", string(r.Header("event_id"))),
			attribute.String("cdc.source", source),
		))
		span.End()
	}
}

// Close sends the spans that are left, if that is quick.
func (t *Tracer) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}
