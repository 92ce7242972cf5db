package tracing

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// A collector is the URL of OTLP/HTTP's traces. OpenTelemetry's own client
// for that brings gRPC along, which makes the binary a quarter larger.
type collector string

func (collector) Start(context.Context) error { return nil }
func (collector) Stop(context.Context) error  { return nil }

func (url collector) UploadTraces(ctx context.Context, spans []*traces.ResourceSpans) error {
	body, err := proto.Marshal(&traces.TracesData{ResourceSpans: spans}) // on the wire, the same as an export request
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(url), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-protobuf")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("tracing.endpoint answers %s", response.Status)
	}
	return nil
}
