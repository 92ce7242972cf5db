package history

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/cdc/cdc/sink/kafka"
)

// A Position is how far a search has come. It holds wherever the events move to.
type Position struct {
	Offsets Marks `json:"offsets"`
	// Sequences only spare it reading, by Event.Archive, the files that it has passed.
	Sequences map[string]int64 `json:"sequences,omitempty"`
}

// Pass moves p past an event.
func (p *Position) Pass(e *Event) {
	if p.Offsets == nil {
		p.Offsets = Marks{}
	}
	if p.Sequences == nil {
		p.Sequences = map[string]int64{}
	}
	if p.Offsets[e.Stream()] = e.Offset + 1; e.Archive != "" {
		p.Sequences[e.Archive] = e.Sequence + 1
	}
}

// Clone returns a copy that can be moved by itself.
func (p Position) Clone() Position { return Position{maps.Clone(p.Offsets), maps.Clone(p.Sequences)} }

// Marks has, for each stream, the offset of the first record that is still to come.
type Marks map[kafka.Stream]int64

// Furthest returns, for each stream, the greatest offset that any of some marks has.
func Furthest(all ...Marks) Marks {
	furthest := Marks{}
	for _, marks := range all {
		for stream, offset := range marks {
			furthest[stream] = max(furthest[stream], offset)
		}
	}
	return furthest
}

// A mark's JSON is part of the formats of manifests, replays and snapshots.
type mark struct {
	kafka.Stream
	Offset int64 `json:"offset"`
}

// MarshalJSON gives the same bytes for the same marks.
func (m Marks) MarshalJSON() ([]byte, error) {
	if m == nil {
		return []byte("null"), nil
	}
	list := []mark{}
	for stream, offset := range m {
		list = append(list, mark{stream, offset})
	}
	slices.SortFunc(list, func(a, b mark) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.TopicID, b.TopicID), cmp.Compare(a.Partition, b.Partition))
	})
	return json.Marshal(list)
}

// UnmarshalJSON undoes MarshalJSON.
func (m *Marks) UnmarshalJSON(text []byte) error {
	var list []mark
	if err := json.Unmarshal(text, &list); err != nil || list == nil {
		return err
	}
	*m = Marks{}
	for _, entry := range list {
		(*m)[entry.Stream] = entry.Offset
	}
	return nil
}
