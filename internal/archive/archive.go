// Package archive keeps published events in Parquet files, and finds them there.
//
// Each source has its own files and its own manifest, which lists them. A change is made in three
// steps: its files are written under new names, it is committed to Kafka as a checkpoint, and the
// next manifest is written. Kafka fences a former archiver, so the store needs no conditional write:
// whoever writes a manifest writes the same one.
package archive

import (
	"context"
	"time"

	"github.com/cdc/cdc/internal/bucket"
	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
)

// Options is the archive block of the configuration.
type Options struct {
	URL        string        `yaml:"url"`
	FlushEvery time.Duration `yaml:"flush_every"`
	// These count from the end of the day on which an event happened.
	ColdAfter   time.Duration `yaml:"cold_after"`
	ExpireAfter time.Duration `yaml:"expire_after"` // 0 for never
	ColdURL     string        `yaml:"cold_url"`
}

// DefaultOptions returns the defaults, with which there is no archive.
func DefaultOptions() Options {
	return Options{FlushEvery: time.Minute, ColdAfter: 90 * 24 * time.Hour}
}

// An Archive is safe for concurrent use.
type Archive struct {
	opts       Options
	sources    []string      // those that are configured
	main, cold bucket.Bucket // the second may be nil
	// turn lets one source at a time have events in memory, and requests bounds those of all searches.
	turn, requests chan struct{}
	gauges         gauges
}

// maxRequests is how many files are searched at once.
const maxRequests = 16

// New returns the archive in a bucket, and perhaps in another for its cold files.
func New(opts Options, sources []string, main, cold bucket.Bucket) *Archive {
	return &Archive{opts: opts, sources: sources, main: main, cold: cold, turn: make(chan struct{}, 1), requests: make(chan struct{}, maxRequests)}
}

// Check fails unless the buckets can be listed. It changes nothing.
func (a *Archive) Check(ctx context.Context) error {
	_, err := a.main.List(ctx, manifestFolder)
	if err == nil && a.cold != nil {
		_, err = a.cold.List(ctx, manifestFolder)
	}
	return err
}

func (a *Archive) bucketOf(f *File) (bucket.Bucket, error) {
	switch {
	case !f.Elsewhere:
		return a.main, nil
	case a.cold == nil:
		return nil, problem.New("the archive has cold files in another bucket, and there is no archive.cold_url").WithFix("set it as it was")
	}
	return a.cold, nil
}

func tierFolder(tier history.Tier, source string) string { return string(tier) + "/source=" + source }

// acquire waits for room in a channel.
func acquire(ctx context.Context, room chan struct{}) (release func(), err error) {
	select {
	case room <- struct{}{}:
		return func() { <-room }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
