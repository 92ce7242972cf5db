package schema

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

func TestRegistry(t *testing.T) {
	fake := srfake.New(srfake.WithAuth("Basic " + base64.StdEncoding.EncodeToString([]byte("key:s3/cret"))))
	defer fake.Close()
	fake.SeedSchema("money", 1, 1, sr.Schema{Type: sr.TypeJSON, Schema: `{"type": "number"}`})
	fake.SeedSchema("order.created", 1, 2, sr.Schema{
		Type: sr.TypeJSON, Schema: `{"$id": "https://shop.invalid/order.json", "properties": {"total": {"$ref": "money.json"}}}`,
		References: []sr.SchemaReference{{Name: "money.json", Subject: "money", Version: 1}},
	})
	fake.SeedSchema("order.created", 2, 3, sr.Schema{
		Type: sr.TypeJSON, Schema: `{"type": "array"}`, SchemaMetadata: &sr.SchemaMetadata{Properties: map[string]string{"schema_version": "1.1"}},
	})
	fake.SeedSchema("avro", 1, 4, sr.Schema{Schema: `"string"`})
	ask := func(password, eventType, version, payload string) string {
		registry, err := NewRegistry(strings.Replace(fake.URL(), "//", "//key:"+password+"@", 1))
		if err != nil {
			t.Fatal(err)
		}
		got := verdict(NewValidator(t.Context(), registry, false), eventType, version, payload)
		if strings.Contains(got, "cret") {
			t.Errorf("the password is in %q", got)
		}
		return got
	}
	const password = "s3%2Fcret"
	wantVerdict(t, ask(password, "order.created", "1.0", `{"total": 1}`), "")
	wantVerdict(t, ask(password, "order.created", "1.0", `{"total": "1"}`), "breaks the schema order.created 1 at /total")
	wantVerdict(t, ask(password, "order.created", "1.1", `{}`), "want array")
	for _, eventType := range []string{"unknown", "avro", "a/../money?x#y", "..", ".", "App\\Order", ":.", "\x00"} {
		wantVerdict(t, ask(password, eventType, "1", `{}`), "")
	}
	wantVerdict(t, ask("secret", "order.created", "1", `{}`), "error (lasting: true)")

	for _, status := range []int{http.StatusServiceUnavailable, http.StatusNotFound, http.StatusBadRequest} {
		fake.ClearInterceptors()
		fake.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			http.Error(w, "a proxy's page", status)
			return true
		})
		wantVerdict(t, ask(password, "order.created", "1", `{}`), "error (lasting: false)")
	}
	fake.Close()
	wantVerdict(t, ask(password, "unknown", "1", `{}`), "cannot be reached")
}
