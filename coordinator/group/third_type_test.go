package group

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/coordinatortest"
	"github.com/kserve-broker/kserve/coordinator/flexible"
)

// tallyGroup is a type of group that exists only in this file, and so also shows what a new type takes. Each member's
// target is the number of partitions that the group subscribes to. Like a share group, it has no committed offsets
// and does not speak the classic protocol.
type tallyGroup struct {
	modernGroup[*tallyMember, int32]
}

type tallyMember struct {
	memberCore
	memberEpochs
	topics []string
}

const tallySession = 45 * time.Second

var tallyRecords = modernRecordTypes{
	groupMetadata: 1000, targetMetadata: 1001, memberMetadata: 1002, targetAssignment: 1003, currentAssignment: 1004,
}

func newTallyGroup(s *shard, id string) *tallyGroup {
	g := new(tallyGroup)
	g.modernGroup = newModernGroup[*tallyMember, int32](s, id, g, tallyRecords)
	return g
}

func (g *tallyGroup) newMember(id string) *tallyMember {
	return &tallyMember{memberCore: memberCore{id: id}}
}

func (g *tallyGroup) timeouts(*coordinator.Event, *tallyMember) (session, rebalance time.Duration) {
	return tallySession, 0
}

func (g *tallyGroup) epochRecord(epoch int32, topicsHash int64) coordinator.Record {
	return g.record(tallyRecords.groupMetadata, (&consumerGroupMetadata{epoch, topicsHash}).fields)
}

func (g *tallyGroup) resolveTopics(image *metadata.Image) (int64, func() []coordinator.Record) {
	topics := existingTopics(image, g.wantedTopics(image))
	return hashTopics(topics), func() (records []coordinator.Record) {
		var total int32
		for _, t := range topics {
			total += t.Len()
		}
		for id := range g.members {
			records = append(records, g.record(tallyRecords.targetAssignment, codeNumber(&total), id))
		}
		return records
	}
}

func codeNumber(n *int32) func(*flexible.Codec) { return func(c *flexible.Codec) { c.Int32(n) } }

func codeNames(names *[]string) func(*flexible.Codec) {
	return func(c *flexible.Codec) { flexible.Array(c, names, (*flexible.Codec).String) }
}

func (g *tallyGroup) replay(kind recordType, memberID string, r coordinator.Record) (err error) {
	switch kind {
	case tallyRecords.groupMetadata:
		var value consumerGroupMetadata
		err = flexible.Decode(r.Value, value.fields)
		g.epoch, g.topicsHash = value.epoch, value.topicsHash
	case tallyRecords.targetMetadata:
		err = g.replayTargetMetadata(r)
	case tallyRecords.targetAssignment:
		var total int32
		err = flexible.Decode(r.Value, codeNumber(&total))
		g.replayTarget(memberID, r, total)
	case tallyRecords.currentAssignment:
		m := g.replayMember(kind, memberID, r)
		m.epoch = 0
		err = flexible.Decode(r.Value, codeNumber(&m.epoch))
	case tallyRecords.memberMetadata:
		m := g.replayMember(kind, memberID, r)
		g.countSubscription(m.topics, -1)
		m.topics = nil
		err = flexible.Decode(r.Value, codeNames(&m.topics))
		g.countSubscription(m.topics, +1)
	}
	return err
}

func (g *tallyGroup) summary() Summary {
	return Summary{Listing{ID: g.id, ProtocolType: "tally", State: g.state(), Type: "tally"}, len(g.members)}
}

func (g *tallyGroup) snapshot(*metadata.Image) *Snapshot { return &Snapshot{Assignor: "sum"} }

func (g *tallyGroup) wantedTopics(*metadata.Image) []string {
	return slices.Collect(maps.Keys(g.subscribers))
}

func (g *tallyGroup) subscribedTo(topic string) bool     { return g.subscribers[topic] > 0 }
func (g *tallyGroup) yieldsToClassic() bool              { return false }
func (g *tallyGroup) validateFetch(*string, int32) error { return kerr.GroupIDNotFound }
func (g *tallyGroup) validateOffsetDelete() error        { return kerr.GroupIDNotFound }

func (g *tallyGroup) validateCommit(*coordinator.Event, Committer) (partitionCheck, error) {
	return nil, kerr.GroupIDNotFound
}

// tallyHeartbeat has the member "m" join or stay in the group "g", subscribed to "t". It returns the member's epoch and target.
func tallyHeartbeat(s *shard, e *coordinator.Event) (answer [2]int32, err error) {
	g := newTallyGroup(s, "g")
	if s.groups["g"] != nil {
		g, err = groupAs[*tallyGroup](s.groups["g"], "g", "tally")
	}
	if err == nil && g.members["m"] == nil {
		err = errors.Join(s.admitGroup(e, "g"), e.Append(g.record(tallyRecords.memberMetadata, codeNames(&[]string{"t"}), "m"), g.nextEpoch()))
	}
	if err != nil {
		return answer, err
	}
	g = s.groups["g"].(*tallyGroup)
	m := g.members["m"]
	g.renewSession(e, m)
	err = g.updateTarget(e)
	if err == nil && !m.isReconciledTo(g.assignmentEpoch) {
		err = e.Append(g.record(tallyRecords.currentAssignment, codeNumber(&g.assignmentEpoch), "m"))
	}
	return [2]int32{m.epoch, g.targets["m"]}, err
}

type tallyTest struct {
	*Coordinator
	t      *testing.T
	broker *coordinatortest.Broker
}

// runTallyGroup runs a test in which "g" is a tally group with one member.
func runTallyGroup(t *testing.T, test func(tallyTest)) {
	synctest.Test(t, func(t *testing.T) {
		replayers, r := newReplayers(), tallyRecords
		for _, kind := range []recordType{r.groupMetadata, r.targetMetadata, r.memberMetadata, r.targetAssignment, r.currentAssignment} {
			replayers[kind] = modernReplayer(newTallyGroup)
		}
		broker := coordinatortest.NewBroker(t)
		c := tallyTest{newCoordinator(Options{Options: broker.Options(metadata.OffsetsTopic)}, replayers), t, broker}
		broker.Start(c.Coordinator)
		broker.CreateTopic("t", 2)
		c.wantHeartbeat("joining", 2, 2)
		test(c)
	})
}

func (c tallyTest) want(what string, got, want any) {
	c.t.Helper()
	if !reflect.DeepEqual(got, want) {
		c.t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func (c tallyTest) wantErr(what string, got, want error) {
	c.t.Helper()
	if !errors.Is(got, want) {
		c.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (c tallyTest) wantHeartbeat(what string, epoch, target int32) {
	c.t.Helper()
	got, err := run(c.t.Context(), c.Coordinator, "g", tallyHeartbeat)
	c.wantErr(what, err, nil)
	c.want(what, got, [2]int32{epoch, target})
}

// wantState checks what ListGroups, the metrics and the console show.
func (c tallyTest) wantState(what, state string, members int) {
	c.t.Helper()
	want := Summary{Listing{ID: "g", ProtocolType: "tally", State: state, Type: "tally"}, members}
	listings, err := c.List(c.t.Context())
	c.wantErr(what, err, nil)
	c.want(what+": the listings", listings, []Listing{want.Listing})
	summaries, _ := c.Summaries()
	c.want(what+": the summaries", summaries, []Summary{want})
	snapshot, _ := c.Snapshot("g")
	c.want(what+": the snapshot", []any{snapshot.Summary, snapshot.Assignor, snapshot.Topics[0].Name}, []any{want, "sum", "t"})
}

// wantRefusals sends every request that is meant for another type of group. The codes are Kafka's for a share group.
func (c tallyTest) wantRefusals() {
	ctx, ids, who := c.t.Context(), []string{"g"}, Identity{Group: "g", MemberID: "m", Generation: 2}
	for _, id := range []string{"", "m"} {
		joined, err := c.Join(ctx, JoinRequest{
			Identity: Identity{Group: "g", MemberID: id}, SessionTimeout: time.Minute, ProtocolType: "consumer", Protocols: []Protocol{{Name: "range"}},
		})
		c.wantErr("JoinGroup", err, kerr.InconsistentGroupProtocol)
		c.want("its member id", joined.MemberID, "")
	}
	_, err := c.Sync(ctx, SyncRequest{Identity: who})
	c.wantErr("SyncGroup", err, kerr.UnknownMemberID)
	c.wantErr("Heartbeat", c.Heartbeat(ctx, who), kerr.UnknownMemberID)
	errs, err := c.Leave(ctx, "g", []Leaver{{MemberID: "m"}})
	c.wantErr("LeaveGroup", err, nil)
	c.want("its members", errs, []error{kerr.UnknownMemberID})
	for _, epoch := range []int32{joinEpoch, 2, leaveEpoch} {
		_, err = c.ConsumerHeartbeat(ctx, Client{}, &kmsg.ConsumerGroupHeartbeatRequest{
			Group: "g", MemberID: "m", MemberEpoch: epoch, SubscribedTopicNames: []string{"t"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		})
		c.wantErr("ConsumerGroupHeartbeat", err, kerr.GroupIDNotFound)
	}
	c.wantErr("DescribeGroups", c.Describe(ctx, ids)[0].Err, kerr.GroupIDNotFound)
	c.wantErr("ConsumerGroupDescribe", c.DescribeConsumerGroups(ctx, ids)[0].Err, kerr.GroupIDNotFound)

	offsets := []Offset{{Target: Target{Partition: Partition{Topic: "t"}}}}
	c.Commit(ctx, CommitRequest{Committer: Committer{Identity: Identity{Group: "g", Generation: -1}}, Offsets: offsets})
	c.wantErr("OffsetCommit", offsets[0].Err, kerr.GroupIDNotFound)
	c.wantErr("OffsetFetch is left to the type", c.Fetch(ctx, []FetchRequest{{Group: "g", All: true}})[0].Err, kerr.GroupIDNotFound)
	_, err = c.DeleteOffsets(ctx, "g", []Partition{{Topic: "t"}})
	c.wantErr("OffsetDelete", err, kerr.GroupIDNotFound)
}

func TestAThirdTypeOfGroupAnswersEveryRequest(t *testing.T) {
	runTallyGroup(t, func(c tallyTest) {
		c.wantRefusals()
		c.wantErr("deleting it with a member", c.Delete(c.t.Context(), []string{"g"})[0], kerr.NonEmptyGroup)
		c.wantState("with a member", "Stable", 1)

		time.Sleep(tallySession + time.Second)
		c.wantRefusals()
		c.wantState("after the member's session", "Empty", 0)
		c.want("its former topics", c.FormerTopics("g"), []string{"t"})
		c.wantErr("deleting it", c.Delete(c.t.Context(), []string{"g"})[0], nil)
		c.broker.Failover(metadata.OffsetsTopic)
		snapshot, loaded := c.Snapshot("g")
		c.want("whether it is gone after a load", snapshot == nil && loaded, true)
	})
}

func TestAThirdTypeOfGroupLoadsAndFollowsItsTopics(t *testing.T) {
	runTallyGroup(t, func(c tallyTest) {
		c.broker.Failover(metadata.OffsetsTopic)
		c.wantState("after a load", "Stable", 1)
		c.wantHeartbeat("with nothing new", 2, 2)
		id := c.broker.CreateTopic("t", 3)
		c.wantHeartbeat("a grown topic", 3, 3)
		c.broker.Apply(&metadata.TopicRemoved{ID: id})
		c.wantHeartbeat("a deleted topic", 4, 0)

		c.broker.Failover(metadata.OffsetsTopic)
		time.Sleep(c.Config.Groups.OffsetsRetentionCheck + time.Second)
		summaries, _ := c.Summaries()
		c.want("the groups, once a loaded session has ended and the empty group has expired", len(summaries), 0)
	})
}
