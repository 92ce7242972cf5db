package e2e

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/cdc/cdc/internal/bucket"
	"github.com/cdc/cdc/internal/testenv"
)

func openBucket(t *testing.T, address string) bucket.Bucket {
	for _, setting := range testenv.S3Login {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	b, err := bucket.Open(address, func(path string) string { return path })
	check(t, err)
	return b
}

func TestBucketsBehaveAlike(t *testing.T) {
	for _, address := range []string{t.TempDir(), testenv.S3URL(sharedS3(t).Addr(), ""), testenv.S3URL(sharedS3(t).Addr(), "a b/c/")} {
		b, ctx := openBucket(t, address), t.Context()
		const name = "alike/source=a/1.json"
		check(t, errors.Join(b.Put(ctx, name, []byte("abc")), b.Put(ctx, "alike/source=ab/1.json", []byte("d"))))
		objects, err := b.List(ctx, "alike/source=a")
		equal(t, "the files in "+address, fmt.Sprint(objects, err), "[{"+name+" 3}] <nil>")
		piece := make([]byte, 2)
		check(t, b.Read(ctx, name, 1, piece))
		equal(t, "the piece", string(piece), "bc")
		for _, offset := range []int64{2, 3} {
			equal(t, "reading past the end", b.Read(ctx, name, offset, piece), io.ErrUnexpectedEOF)
		}
		check(t, errors.Join(b.Delete(ctx, name), b.Delete(ctx, name)))
		equal(t, "whether a deleted file is missing", errors.Is(b.Read(ctx, name, 0, piece), fs.ErrNotExist), true)
	}
}

func TestBucketListsMoreThanAPage(t *testing.T) {
	const files = 1001
	b := openBucket(t, testenv.S3URL(sharedS3(t).Addr(), "paged"))
	var puts errgroup.Group
	puts.SetLimit(8)
	for i := range files {
		puts.Go(func() error { return b.Put(t.Context(), fmt.Sprintf("warm/day=%d/%d", i%3, i), []byte("x")) })
	}
	check(t, puts.Wait())
	objects, err := b.List(t.Context(), "warm")
	check(t, err)
	equal(t, "the listed files", len(objects), files)
}

func TestBucketMayAnswerThatADeletedFileIsMissing(t *testing.T) {
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
	}))
	defer store.Close()
	check(t, openBucket(t, testenv.S3URL(store.Listener.Addr().String(), "cdc")).Delete(t.Context(), "gone"))
}
