package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/parquet-go/parquet-go"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdc/cdc/internal/testenv"
)

// A store is where the archives are. cdc reaches it through a proxy.
type store struct {
	*testenv.S3
	proxy *testenv.Proxy
}

// archiveBlock has a process archive often. Its events are old, so each file is at once moved to the cold tier.
func (r *rig) archiveBlock(t *testing.T, p *process) string {
	if r.store == nil {
		server, err := testenv.StartS3(t.Context())
		check(t, err)
		closeAtEnd(t, server)
		proxy, err := testenv.StartProxy(server.Addr())
		check(t, err)
		closeAtEnd(t, proxy)
		r.store = &store{server, proxy}
	}
	url := func(tier string) string { return testenv.S3URL(r.store.proxy.Addr(), p.sources[0].name+"/"+tier) }
	return fmt.Sprintf("archive: {url: %q, cold_url: %q, flush_every: 500ms}\n", url("first"), url("second"))
}

func (s *store) faults(sources []*source) []fault {
	briefly := func(harm func()) injector {
		return func(ctx context.Context, random *rand.Rand) error {
			harm()
			hold(ctx, random, 0.5, 2)
			return s.proxy.Heal()
		}
	}
	return []fault{
		{kind: "store: the answers are lost", weight: 3, inject: briefly(s.proxy.DropReplies)},
		{kind: "store link: delayed", weight: 2, inject: briefly(func() { s.proxy.Delay(200 * time.Millisecond) })},
		{kind: "store: down while publishing goes on", weight: 1, inject: func(ctx context.Context, _ *rand.Rand) error {
			s.proxy.Down()
			return errors.Join(awaitProgress(ctx, sources[:1], time.Now().Add(time.Second)), s.proxy.Heal())
		}},
	}
}

// auditArchive holds a stopped process's files, as a SQL engine would read them, and then `cdc find`, against the ledgers.
func (r *run) auditArchive(ctx context.Context, p *process) error {
	verified, err := p.active.Command(ctx, "", "archive", "verify")
	if err != nil || verified.Status != 0 || strings.Contains(verified.Stdout, "warning") {
		return errors.Join(err, fmt.Errorf("cdc archive verify says:\n%s%s", verified.Stdout, verified.Stderr))
	}
	r.t.Log("the archive of", p.name, "has:\n"+verified.Stdout)
	for _, s := range p.sources {
		stored, err := r.store.places(ctx, p.sources[0].name, s.name)
		if err != nil {
			return err
		}
		published := 0
		err = testenv.ReadTopic(ctx, cluster.Brokers(), eventTopic(s.name), func(record *kgo.Record) {
			published++
			stored[place{record.Partition, record.Offset}]--
		})
		for at, surplus := range stored {
			if surplus != 0 {
				return fmt.Errorf("the files of %s have the record at %v %d times too often, among %d", s.name, at, surplus, published)
			}
		}
		if err = errors.Join(err, r.auditFind(ctx, p, s)); err != nil {
			return err
		}
	}
	return nil
}

type place struct {
	Partition int32 `parquet:"partition"`
	Offset    int64 `parquet:"offset"`
}

// places counts the records in all the files of a source, whatever its manifest says.
func (s *store) places(ctx context.Context, folder, source string) (map[place]int, error) {
	counts := map[place]int{}
	for object := range s.Client.ListObjectsIter(ctx, "archive", minio.ListObjectsOptions{Prefix: folder + "/", Recursive: true}) {
		if object.Err == nil && !strings.Contains(object.Key, "/source="+source+"/") {
			continue
		}
		body, _, _, err := minio.Core{Client: s.Client}.GetObject(ctx, "archive", object.Key, minio.GetObjectOptions{})
		if err != nil {
			return nil, errors.Join(object.Err, err)
		}
		data, err := io.ReadAll(body)
		rows, readErr := parquet.Read[place](bytes.NewReader(data), int64(len(data)))
		if err := errors.Join(err, readErr, body.Close()); err != nil {
			return nil, err
		}
		for _, row := range rows {
			counts[row]++
		}
	}
	return counts, nil
}

func (r *run) auditFind(ctx context.Context, p *process, s *source) error {
	found, err := p.active.Command(ctx, "", "find", "--source", s.name, "--json")
	a := newAudit(s.name, &s.ledger, s.delivery == atLeastOnce)
	for line := range strings.Lines(found.Stdout) {
		fields := gjson.GetMany(line, "topic", "key", "value", "headers.event_id", "headers.event_type")
		a.see(&kgo.Record{Topic: fields[0].Str, Key: []byte(fields[1].Str), Value: []byte(fields[2].Str),
			Headers: []kgo.RecordHeader{{Key: "event_id", Value: []byte(fields[3].Str)}, {Key: "event_type", Value: []byte(fields[4].Str)}}})
	}
	a.conclude()
	r.judge("cdc find's", a)
	return err
}
