package pulsar

import (
	"hash/crc32"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/cdc/cdc/sink"
)

// The client chooses the partition, and the broker has no say.
func TestEachKeyStaysInOnePartition(t *testing.T) {
	hash := func(key string) uint32 { return crc32.ChecksumIEEE([]byte(key)) }
	for _, key := range []string{"k", ""} {
		route := pulsar.NewDefaultRouter(hash, 1000, 128<<10, time.Second, false)
		partitions := map[int]bool{}
		for range 5000 {
			partitions[route(messageOf(&sink.Record{Key: []byte(key), Value: []byte("x")}), 4)] = true
		}
		if len(partitions) != 1 {
			t.Errorf("the key %q went to %d partitions", key, len(partitions))
		}
	}
}
