package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/cdc/cdc/internal/problem"
)

// SessionTimeout is how long a member may be silent before its sources go to
// others. It is the least that a broker allows by default.
const SessionTimeout = 6 * time.Second

// A join lasts until every member has joined too, or has timed out.
const rebalanceTimeout = SessionTimeout + 2*time.Second

// What a group's coordinator may answer.
var (
	ErrRebalancing = errors.New("the group is rebalancing")
	ErrEvicted     = errors.New("the group has gone on without this member")
	ErrNamesake    = errors.New("another member has joined under the same instance name")
)

// A Group is one instance's place in a Kafka consumer group, in which holding the
// partition of a source's checkpoint means owning that source. It fetches nothing.
//
// The member is a static one, so that after a crash its next run takes its place at once. Sarama's own
// consumer never lets such a member leave, and gives up all partitions to change its topics. A Group is not safe for concurrent use.
type Group struct {
	store          *Store
	name, instance string

	conn        *conn
	coordinator *coordinator
	memberID    string
	generation  int32
	joins       uint32
}

// Group returns a member that has yet to join.
func (s *Store) Group(name, instance string) *Group {
	return &Group{store: s, name: name, instance: instance}
}

// call makes a request of the coordinator, on a new connection if the last has failed.
func (g *Group) call(ctx context.Context, limit time.Duration, request func(*sarama.Broker) error) (err error) {
	if g.conn == nil || g.conn.spent() {
		g.Close()
		if g.conn, err = g.store.connect(ctx); err != nil {
			return err
		}
		g.coordinator = &coordinator{conn: g.conn, kind: sarama.CoordinatorGroup, id: g.name}
	}
	err = g.conn.within(ctx, limit, func(ctx context.Context) error {
		err := g.coordinator.call(ctx, request)
		if errors.Is(err, sarama.ErrConsumerCoordinatorNotAvailable) {
			return errors.New("there is no group coordinator; a cluster of fewer than three brokers needs offsets.topic.replication.factor=1")
		}
		return err
	})
	switch code, _ := errors.AsType[sarama.KError](err); code {
	case sarama.ErrRebalanceInProgress:
		return ErrRebalancing
	case sarama.ErrUnknownMemberId:
		g.memberID = ""
		return ErrEvicted
	case sarama.ErrIllegalGeneration:
		return ErrEvicted
	case sarama.ErrFencedInstancedId:
		return ErrNamesake
	case sarama.ErrGroupAuthorizationFailed:
		return problem.New("Kafka refused access to the consumer group %s", g.name).WithFix("ask for the ACL Read on that group, or set `cluster` to one that you may use")
	case sarama.ErrInconsistentGroupProtocol:
		return problem.New("the consumer group %s is in use by something other than cdc", g.name).WithFix("set `cluster` to another name")
	case sarama.ErrInvalidSessionTimeout:
		return problem.New("the brokers refuse a session timeout of %v", SessionTimeout).WithFix("set their group.min.session.timeout.ms to its default, 6000")
	}
	return err
}

// Close closes the connection, and does not leave the group.
func (g *Group) Close() {
	if g.conn != nil {
		g.conn.close()
		g.conn = nil
	}
}

// An Offer is what a member brings to a rebalance.
type Offer struct {
	Sources []string // that it can run
	Owned   []string // that it has not stopped running
	Ailing  []string // that it should get only if no other member is fit to run them
	Note    []byte   // for Describe
}

// userData is what an Offer has beyond Kafka's own members of a subscription.
type userData struct {
	// Join makes each differ from the last, or the coordinator would answer it without a rebalance.
	Join   uint32   `json:"join"`
	Ailing []string `json:"ailing,omitempty"`
	Note   []byte   `json:"note,omitempty"`
}

func userDataOf(m *sarama.ConsumerGroupMemberMetadata) (data userData) {
	_ = json.Unmarshal(m.UserData, &data) // there is none during a rebalance
	return data
}

// protocol is Kafka's cooperative-sticky assignment under a name of its own, so that no consumer can join by mistake.
const protocol = "cdc-cooperative-sticky"

// Join takes part in a rebalance, or brings one about, and returns the member's
// sources. One that is to move is given to nobody until its owner has joined again without it.
func (g *Group) Join(ctx context.Context, offer Offer) (assigned []string, err error) {
	var joined *sarama.JoinGroupResponse
	err = g.call(ctx, patience, func(broker *sarama.Broker) (err error) {
		joined, err = g.join(broker, offer)
		if errors.Is(err, sarama.ErrMemberIdRequired) {
			joined, err = g.join(broker, offer)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	request := &sarama.SyncGroupRequest{Version: 3, GroupId: g.name, GenerationId: g.generation, MemberId: g.memberID, GroupInstanceId: &g.instance}
	if joined.LeaderId == g.memberID {
		if err := assign(request, joined); err != nil {
			return nil, fmt.Errorf("sharing out the sources: %w", err)
		}
	}
	err = g.call(ctx, patience, func(broker *sarama.Broker) error {
		response, err := broker.SyncGroup(request)
		if err != nil || response.Err != sarama.ErrNoError || len(response.MemberAssignment) == 0 {
			return failureOf(response, err, func(r *sarama.SyncGroupResponse) sarama.KError { return r.Err })
		}
		assignment, err := response.GetMemberAssignment()
		assigned = sourcesOf(slices.Collect(maps.Keys(assignment.Topics)))
		return err
	})
	return assigned, err
}

func (g *Group) join(broker *sarama.Broker, offer Offer) (*sarama.JoinGroupResponse, error) {
	g.joins++
	data, _ := json.Marshal(userData{g.joins, offer.Ailing, offer.Note}) // nothing in it can fail
	metadata := &sarama.ConsumerGroupMemberMetadata{Version: 2, GenerationID: g.generation, UserData: data}
	for _, source := range offer.Sources {
		metadata.Topics = append(metadata.Topics, checkpointTopic(source))
	}
	for _, source := range offer.Owned {
		metadata.OwnedPartitions = append(metadata.OwnedPartitions, &sarama.OwnedPartition{Topic: checkpointTopic(source), Partitions: []int32{0}})
	}
	request := &sarama.JoinGroupRequest{
		Version: 5, GroupId: g.name, MemberId: g.memberID, GroupInstanceId: &g.instance, ProtocolType: "consumer",
		SessionTimeout: int32(SessionTimeout.Milliseconds()), RebalanceTimeout: int32(rebalanceTimeout.Milliseconds()),
	}
	if err := request.AddGroupProtocolMetadata(protocol, metadata); err != nil {
		return nil, err
	}
	response, err := broker.JoinGroup(request)
	if err != nil {
		return nil, err
	}
	if response.Err == sarama.ErrNoError || response.Err == sarama.ErrMemberIdRequired {
		g.memberID, g.generation = response.MemberId, response.GenerationId
	}
	return response, errorOf(response.Err)
}

// assign is the leader's part.
func assign(request *sarama.SyncGroupRequest, joined *sarama.JoinGroupResponse) error {
	members, err := joined.GetMembers()
	if err != nil {
		return err
	}
	plan, err := share(members)
	for id := range members {
		err = errors.Join(err, request.AddGroupAssignmentMember(id, &sarama.ConsumerGroupMemberAssignment{Topics: plan[id]}))
	}
	return err
}

func share(members map[string]sarama.ConsumerGroupMemberMetadata) (sarama.BalanceStrategyPlan, error) {
	topics, fit := map[string][]int32{}, map[string][]string{} // the members that are, by topic
	for id, member := range members {
		ailing := userDataOf(&member).Ailing
		for _, topic := range member.Topics {
			topics[topic] = []int32{0} // which need not exist yet: its owner creates it
			if !slices.Contains(ailing, sourceOf(topic)) {
				fit[topic] = append(fit[topic], id)
			}
		}
	}
	for id, member := range members {
		member.Topics = slices.DeleteFunc(member.Topics, func(topic string) bool { return fit[topic] != nil && !slices.Contains(fit[topic], id) })
		member.UserData = nil // the strategy would take it for its own
		members[id] = member
	}
	return sarama.NewBalanceStrategyCooperativeSticky().Plan(members, topics)
}

func sourceOf(topic string) string { return strings.TrimSuffix(topic, checkpointTopic("")) }

func sourcesOf(topics []string) (sources []string) {
	for _, topic := range topics {
		sources = append(sources, sourceOf(topic))
	}
	slices.Sort(sources)
	return sources
}

// brief is the patience for a request that has to be repeated well within SessionTimeout.
const brief = SessionTimeout / 3

// Heartbeat returns nil or ErrRebalancing if the member is still one.
func (g *Group) Heartbeat(ctx context.Context) error {
	return g.call(ctx, brief, func(broker *sarama.Broker) error {
		response, err := broker.Heartbeat(&sarama.HeartbeatRequest{
			Version: 3, GroupId: g.name, GenerationId: g.generation, MemberId: g.memberID, GroupInstanceId: &g.instance,
		})
		return failureOf(response, err, func(r *sarama.HeartbeatResponse) sarama.KError { return r.Err })
	})
}

// Leave hands the member's sources on at once.
func (g *Group) Leave(ctx context.Context) error {
	return g.call(ctx, brief, func(broker *sarama.Broker) error {
		response, err := broker.LeaveGroup(&sarama.LeaveGroupRequest{
			Version: 3, GroupId: g.name, Members: []sarama.MemberIdentity{{MemberId: g.memberID, GroupInstanceId: &g.instance}},
		})
		return failureOf(response, err, func(r *sarama.LeaveGroupResponse) sarama.KError { return r.Err })
	})
}

// failureOf returns the error of a request, or else that in its response.
func failureOf[R any](response *R, err error, code func(*R) sarama.KError) error {
	if err != nil {
		return err
	}
	return errorOf(code(response))
}
