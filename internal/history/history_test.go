package history

import (
	"testing"

	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/sink/kafka"
)

func TestOnlyTheSameEventIsARepeat(t *testing.T) {
	var passed []string
	each := withoutRepeats(func(e *Event) error { passed = append(passed, string(e.Value)); return nil })
	for _, e := range [][5]string{
		{"orders", "k", "created", "17", "first"}, {"payments", "k", "created", "17", "topic"}, {"orders", "l", "created", "17", "key"},
		{"orders", "k", "paid", "17", "type"}, {"orders", "k", "created", "18", "id"}, {"orders", "k", "created", "17", "repeat"},
	} {
		record := sink.Record{Topic: e[0], Key: []byte(e[1]), Value: []byte(e[4])}
		_ = each(&Event{Message: kafka.Message{Record: record}, Type: []byte(e[2]), ID: []byte(e[3])})
	}
	if len(passed) != 5 || passed[4] != "id" {
		t.Errorf("it passed %v", passed)
	}
}
