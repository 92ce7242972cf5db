package transform

import (
	"fmt"
	"testing"

	"github.com/cdc/cdc/sink"
)

const anEnvelope = `{"event_id":"e\"1","event_type":"t","schema_version":"1.0","timestamp":"now","source":"s","payload":{"a": 1.0}}`

func TestPartsOf(t *testing.T) {
	with := func(name, value string) sink.Header { return sink.Header{Key: name, Value: []byte(value)} }
	for want, r := range map[string]sink.Record{
		`{e"1 t now  {"a": 1.0}}`:   {Value: []byte(anEnvelope)},
		`{e"1 t now x {"a": 1.0}}`:  {Value: []byte(anEnvelope), Headers: []sink.Header{with("id", "own"), with("tags", "x")}},
		`{e t now x [1]}`:           {Value: []byte(`{"id":"e","type":"t","time":"now","tags":"x","data":[1]}`), Headers: []sink.Header{with("content-type", string(structuredType))}},
		`{e t now  1}`:              {Value: []byte("1"), Headers: []sink.Header{with("ce_id", "e"), with("ce_type", "t"), with("ce_time", "now")}},
		`{e    {"event_id":"not"}}`: {Value: []byte(`{"event_id":"not"}`), Headers: []sink.Header{with("id", "e")}},
	} {
		if got := fmt.Sprintf("%s", PartsOf(&r)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzPartsOf(f *testing.F) {
	f.Add([]byte(anEnvelope), true)
	f.Fuzz(func(t *testing.T, value []byte, structured bool) {
		r := sink.Record{Value: value}
		if structured {
			r.Headers = []sink.Header{{Key: "content-type", Value: structuredType}}
		}
		if p := PartsOf(&r); len(p.Payload) > len(value) {
			t.Errorf("the payload %q is longer than its record", p.Payload)
		}
	})
}
