package group_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/coordinatortest"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol/record"
)

// link is a [share.Persister] on a real share coordinator, over which calls can be held up.
type link struct {
	share.Persister // for Read and Write, which the group coordinator never calls
	to              *share.Coordinator

	mu sync.Mutex
	// cut makes calls fail.
	cut bool
	// sent has a function for each call, with which a test can have it arrive late, or once more.
	sent []func()
	// gate, if set, holds calls until it is closed.
	gate chan struct{}
}

func (l *link) carry(ctx context.Context, count int, each func(i int) error) []error {
	l.mu.Lock()
	gate, cut := l.gate, l.cut
	errs := make([]error, count)
	arrive := func() {
		for i := range errs {
			errs[i] = each(i)
		}
	}
	l.sent = append(l.sent, arrive)
	l.mu.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-ctx.Done():
			cut = true
		}
	}
	if cut {
		return slices.Repeat([]error{kerr.CoordinatorNotAvailable}, count)
	}
	arrive()
	return errs
}

func (l *link) Initialize(ctx context.Context, id string, starts []share.Initialization) []error {
	return l.carry(ctx, len(starts), func(i int) error { return l.to.Initialize(context.WithoutCancel(ctx), id, starts[i]) })
}

func (l *link) Delete(ctx context.Context, id string, partitions []metadata.PartitionID) []error {
	return l.carry(ctx, len(partitions), func(i int) error {
		return l.to.Delete(context.WithoutCancel(ctx), share.Key{Group: id, Partition: partitions[i]})
	})
}

func (l *link) Summarize(ctx context.Context, id string, partitions []metadata.PartitionID) ([]share.Summary, []error) {
	summaries, errs := make([]share.Summary, len(partitions)), make([]error, len(partitions))
	for i, p := range partitions {
		summaries[i], errs[i] = l.to.Summarize(ctx, share.Key{Group: id, Partition: p})
	}
	return summaries, errs
}

func (l *link) setCut(cut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = cut
}

// hold keeps calls waiting until release is called.
func (l *link) hold() (release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.gate = make(chan struct{})
	return func() {
		close(l.gate)
		synctest.Wait()
	}
}

// shareTest sends one share group's requests to a group coordinator that has a share coordinator beside it.
type shareTest struct {
	*testGroup
	link *link
}

// runShareGroup is [runGroup] for a share group.
func runShareGroup(t *testing.T, test func(t *testing.T, g shareTest), settings ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		broker := coordinatortest.NewBroker(t, settings...)
		g := shareTest{&testGroup{t: t, broker: broker, id: "g"}, &link{to: share.New(broker.Options(metadata.ShareStateTopic))}}
		g.groups = group.New(group.Options{Options: broker.Options(metadata.OffsetsTopic), Persister: g.link})
		broker.Start(g.link.to)
		broker.Start(g.groups)
		broker.Apply(&metadata.TopicSet{ID: metadata.UUID{1}, Name: "t"})
		broker.CreateTopic("t", 2)
		test(t, g)

		stored := func() string { return fmt.Sprintf("%+v %s", g.describeShare(), g.initialized()) }
		before := stored()
		broker.Failover(metadata.OffsetsTopic)
		g.want("the group after a reload", stored(), before)
	})
}

// beat sends a heartbeat, and returns once the calls that it causes have ended or are held up.
func (g shareTest) beat(member string, epoch int32, topics ...string) string {
	defer synctest.Wait()
	answer, err := g.groups.ShareHeartbeat(g.t.Context(), group.Client{ID: "client", Host: "/host"},
		&kmsg.ShareGroupHeartbeatRequest{GroupID: g.id, MemberID: member, MemberEpoch: epoch, SubscribedTopicNames: topics})
	switch {
	case err != nil:
		return errName(err)
	case answer.Assignment == nil:
		return fmt.Sprint(answer.Epoch)
	}
	return fmt.Sprintf("%d {%s}", answer.Epoch, g.spell(answer.Assignment))
}

func (g shareTest) spell(topics []group.TopicPartitions) string {
	var words []string
	for _, listed := range topics {
		t := cmp.Or(g.broker.Replicas.Image().Topic(listed.ID), &metadata.Topic{Name: "deleted"})
		words = append(words, fmt.Sprint(t.Name, listed.Partitions))
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func (g shareTest) describeShare() group.Outcome[group.ShareDescription] {
	return g.groups.DescribeShareGroups(g.t.Context(), []string{g.id})[0]
}

// initialized lists the partitions that the group coordinator takes to have state.
func (g shareTest) initialized() string {
	topics, err := g.groups.SharePartitions(g.t.Context(), g.id)
	wantErr(g.t, "listing the partitions", err, nil)
	return g.spell(topics)
}

func (g shareTest) key(index int32) share.Key {
	return share.Key{Group: g.id, Partition: metadata.PartitionID{Topic: g.topicID("t"), Index: index}}
}

// stored returns the start offset that the share coordinator has for a partition of "t", or "none" if it has no state.
func (g shareTest) stored(index int32) string {
	state, err := g.link.to.Read(g.t.Context(), g.key(index), 0)
	if err != nil {
		return "none"
	}
	return fmt.Sprint(state.StartOffset)
}

// consumeTo moves the start offset of partition 0 of "t", as its leader would.
func (g shareTest) consumeTo(offset record.Offset) {
	state, err := g.link.to.Read(g.t.Context(), g.key(0), 0)
	wantErr(g.t, "reading the state", err, nil)
	update := share.Update{StateEpoch: state.StateEpoch, StartOffset: offset}
	wantErr(g.t, "writing the state", g.link.to.Write(g.t.Context(), g.key(0), update), nil)
}

// alter sets the start offset of partition 0 of "t".
func (g shareTest) alter(offset record.Offset) string {
	id := g.key(0).Partition
	errs, err := g.groups.AlterShareOffsets(g.t.Context(), g.id, map[metadata.PartitionID]record.Offset{id: offset})
	return errName(cmp.Or(err, errs[id]))
}

func (g shareTest) deleteOffsets(topic string) string {
	errs, err := g.groups.DeleteShareOffsets(g.t.Context(), g.id, []metadata.UUID{g.topicID(topic)})
	return errName(cmp.Or(append(errs, err)...))
}

// inBackground begins a request, and returns a function that waits for its outcome.
func inBackground(request func() string) (outcome func() string) {
	done := make(chan string, 1)
	go func() { done <- request() }()
	synctest.Wait()
	return func() string { return <-done }
}
