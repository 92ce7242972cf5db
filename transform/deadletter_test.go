package transform_test

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/cdc/cdc/internal/problem/problemtest"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/transform"
)

func TestDeadLetterDocument(t *testing.T) {
	r := newRig(t, "id type payload a:integer b:binary c:binary d:binary e", transform.Options{}, transform.Env{})
	dead := r.append("e1", "t", "<é\n", null, "text", "\x00\x01", "", "\xff").Dead
	wantEqual(t, "records", len(dead), 1)
	wantEqual(t, "key", string(dead[0].Key), "e1")
	wantEqual(t, "headers", headersOf(dead[0]), "event_id=e1 event_type=t")
	wantEqual(t, "value", string(dead[0].Value),
		`{"version":1,"source":"shop","table":"public.outbox","position":"0/16B3748","event_id":"e1",`+
			`"reason":{"cause":"column payload does not hold JSON","fix":"write one JSON value there, in UTF-8 and nested at most 10,000 deep, or set another payload_encoding"},`+
			`"committed":"2027-03-16T00:00:00.5Z","row":[{"column":"id","kind":"text","value":"e1"},{"column":"type","kind":"text","value":"t"},`+
			`{"column":"payload","kind":"text","value":"<é\n"},{"column":"a","kind":"integer","value":null},`+
			`{"column":"b","kind":"binary","value":"text"},{"column":"c","kind":"binary","base64":"AAE="},`+
			`{"column":"d","kind":"binary","value":""},{"column":"e","kind":"text","base64":"/w=="}]}`)
}

func TestDeadLetterWithoutAUsableID(t *testing.T) {
	r := newRig(t, "id type payload", transform.Options{}, transform.Env{})
	dead := r.append(null, "t", "\xff\x00\x01").Dead[0]
	// A --pass given to one release has to hold for the next. This is the start
	// of the SHA-256 of `"public.outbox"null,1:t3:` and the payload.
	wantEqual(t, "key", string(dead.Key), "bcfdb30e7d9c0ee4")
	wantEqual(t, "headers", headersOf(dead), "event_type=t")

	long := strings.Repeat("x", 256)
	dead = r.append(long, long, "").Dead[0]
	wantEqual(t, "length of the key", len(dead.Key), 16)
	wantEqual(t, "headers", headersOf(dead), "")
}

func TestChunks(t *testing.T) {
	const maxDead = 5000
	r := newRig(t, "id type payload raw:binary", transform.Options{}, transform.Env{Topics: &broker{maxDead: maxDead}})
	text, raw := strings.Repeat("é€😀\"", 20_000)+"x", strings.Repeat("\xff\x00", 60_001)
	chunks := r.append("e", "t", "x"+text, raw).Dead
	for i, c := range chunks {
		wantEqual(t, "key", string(c.Key), "e")
		wantEqual(t, "headers", headersOf(c), fmt.Sprintf("event_id=e event_type=t chunk=%d chunks=%d", i+1, len(chunks)))
		wantEqual(t, "fits", c.Size() <= maxDead, true)
	}

	// A letter breaks off, and comes again whole, followed by another.
	records := slices.Concat(chunks[:2], chunks, r.append("next", "t", "", "").Dead)
	_, records, err := transform.ParseDeadLetter(records)
	wantEqual(t, "error", err, transform.ErrIncomplete)
	letter, records, err := transform.ParseDeadLetter(records)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "text is restored", *letter.Row[2].Value == "x"+text, true)
	wantEqual(t, "bytes are restored", string(letter.Row[3].Bytes()) == raw, true)
	wantEqual(t, "records left", len(records), 1)

	for _, broken := range [][]sink.Record{nil, chunks[1:], chunks[:len(chunks)-1], slices.Concat(chunks[:1], chunks[2:])} {
		_, _, err := transform.ParseDeadLetter(broken)
		wantEqual(t, "error", err, transform.ErrIncomplete)
	}
}

func TestDeadLetterAtEveryLimit(t *testing.T) {
	b := &broker{}
	r := newRig(t, "id type payload", transform.Options{}, transform.Env{Topics: b})
	whole := r.append("e", "t", "x").Dead[0]
	for b.maxDead = 120; b.maxDead <= whole.Size(); b.maxDead++ {
		chunks := r.append("e", "t", "x").Dead
		var joined []byte
		for _, c := range chunks {
			wantEqual(t, "fits", c.Size() <= b.maxDead, true)
			joined = append(joined, c.Value...)
		}
		wantEqual(t, "document", string(joined), string(whole.Value))
		wantEqual(t, "is whole", len(chunks) == 1, b.maxDead == whole.Size())
		r.letter("e", "t", "x")
	}
	b.maxDead = 50
	problemtest.Want(t, r.stop("e", "t", "x"), "accepts records of only 50 bytes")
}

func TestParseRefusesOtherDocuments(t *testing.T) {
	for document, want := range map[string]string{
		`{"row":"another shape","version":2}`: "has version 2",
		`{"row":[]}`:                          "no valid version",
		`{"version":1,"row":7}`:               "not a dead letter",
		`hello`:                               "not a dead letter",
	} {
		_, _, err := transform.ParseDeadLetter([]sink.Record{{Value: []byte(document)}})
		wantContains(t, fmt.Sprint(err), want)
		wantEqual(t, "incomplete", errors.Is(err, transform.ErrIncomplete), false)
	}
}

func TestRowSizeLimit(t *testing.T) {
	r := newRig(t, "id type payload:json", transform.Options{}, transform.Env{})
	row := rowOf(r.table, "e", "t", "")
	row.Values[2] = bytes.Repeat([]byte("1"), transform.MaxRowSize-len("et"))

	var b sink.Batch
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := r.Append(&b, row, position("p"))
	runtime.ReadMemStats(&after)
	if err != nil || b.Size() < transform.MaxRowSize {
		t.Fatalf("at the limit: got error %v and %d bytes, want the whole row as a dead letter", err, b.Size())
	}
	if used := after.TotalAlloc - before.TotalAlloc; used > transform.MaxRowSize*11/10 {
		t.Errorf("allocated %d bytes, want little more than one copy of the row", used)
	}

	b.Reset()
	row.Values[0] = []byte("e2")
	err = r.Append(&b, row, position("p"))
	problemtest.Want(t, err, "`cdc checkpoint reset shop --pass ")
	wantEqual(t, "bytes added", b.Size(), 0)

	digest := regexp.MustCompile("([0-9a-f]{16})`").FindStringSubmatch(err.Error())[1]
	r = newRig(t, "id type payload:json", transform.Options{}, transform.Env{Pass: []string{digest}})
	if err := r.Append(&b, row, position("p")); err != nil {
		t.Fatal(err)
	}
	wantContains(t, string(b.Dead[0].Value), `"event_id":"e2"`, "passed over", `"value":"t"`,
		fmt.Sprintf(`{"column":"payload","kind":"json","omitted":%d}`, len(row.Values[2])))

	row.Values[0] = []byte("e3")
	problemtest.Want(t, r.Append(&b, row, position("p")), "--pass")
}
