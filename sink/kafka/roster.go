package kafka

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/IBM/sarama"
)

// MaxReport is the most that a broker keeps with an offset by default.
const MaxReport = 4096

// Report stores some text about each of the member's sources, as the metadata of
// the group's offset for its partition. That needs no topic, and a member that was
// evicted cannot do it. A source that has no checkpoint topic yet is left out.
func (g *Group) Report(ctx context.Context, reports map[string]string) error {
	request := &sarama.OffsetCommitRequest{
		Version: 7, ConsumerGroup: g.name, ConsumerGroupGeneration: g.generation, ConsumerID: g.memberID, GroupInstanceId: &g.instance,
	}
	const noOffset = -1 // so that tools which watch consumers see no lag
	for source, report := range reports {
		request.AddBlockWithLeaderEpoch(checkpointTopic(source), 0, noOffset, -1, 0, report)
	}
	return g.call(ctx, brief, func(broker *sarama.Broker) error {
		_, err := broker.CommitOffset(request) // whatever the answer, the next heartbeat gets it too
		return err
	})
}

// A Roster is a group as anyone may see it.
type Roster struct {
	Rebalancing bool
	Members     []RosterMember
	Reports     map[string]string // the last of each source, whoever made it
}

// A RosterMember is an instance, with what it last offered. While the group is rebalancing, only its name is known.
type RosterMember struct {
	Instance string
	Offer
}

// Describe reads the group without joining it.
func (g *Group) Describe(ctx context.Context) (roster Roster, err error) {
	err = g.call(ctx, patience, func(broker *sarama.Broker) error {
		described, err := broker.DescribeGroups(&sarama.DescribeGroupsRequest{Version: 4, Groups: []string{g.name}})
		if err != nil {
			return err
		}
		if len(described.Groups) == 0 {
			return sarama.ErrIncompleteResponse
		}
		if roster, err = rosterOf(described.Groups[0]); err != nil {
			return err
		}
		offsets, err := broker.FetchOffset(&sarama.OffsetFetchRequest{Version: 5, ConsumerGroup: g.name}) // of every topic
		if err != nil {
			return err
		}
		for topic, partitions := range offsets.Blocks {
			if block := partitions[0]; block != nil {
				roster.Reports[sourceOf(topic)] = block.Metadata
			}
		}
		return errorOf(offsets.Err)
	})
	return roster, err
}

func rosterOf(group *sarama.GroupDescription) (Roster, error) {
	roster := Roster{Rebalancing: strings.HasSuffix(group.State, "Rebalance"), Reports: map[string]string{}}
	if group.ProtocolType != "" && group.Protocol != "" && group.Protocol != protocol && len(group.Members) > 0 {
		return roster, sarama.ErrInconsistentGroupProtocol
	}
	for _, m := range group.Members {
		member := RosterMember{Instance: m.MemberId}
		if m.GroupInstanceId != nil {
			member.Instance = *m.GroupInstanceId
		}
		if metadata, _ := m.GetMemberMetadata(); metadata != nil {
			member.Sources, member.Note = sourcesOf(metadata.Topics), userDataOf(metadata).Note
		}
		if assignment, _ := m.GetMemberAssignment(); assignment != nil {
			member.Owned = sourcesOf(slices.Collect(maps.Keys(assignment.Topics)))
		}
		roster.Members = append(roster.Members, member)
	}
	slices.SortFunc(roster.Members, func(a, b RosterMember) int { return strings.Compare(a.Instance, b.Instance) })
	return roster, errorOf(sarama.KError(group.ErrorCode))
}
