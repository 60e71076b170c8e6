package clients_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const (
	sharedPartitions = 6
	recordsPerWrite  = 3 // to each partition
)

// A groupKind is the protocol that the coordinator runs a group with.
type groupKind int

const (
	classicGroup groupKind = iota
	consumerGroup
)

// A share is the partitions that one member owns, in order.
type share []int32

// A sharedTopic is a topic and the group of the same name that reads it. A record's value is its
// offset.
type sharedTopic struct {
	t      *testing.T
	name   string
	client *kgo.Client
	end    int64 // of every partition
}

func newSharedTopic(t *testing.T, c *rig.Cluster, name string) *sharedTopic {
	t.Helper()
	createEverywhere(t, c, name, sharedPartitions)
	return &sharedTopic{t: t, name: name, client: clustertest.NewClient(t, c, kgo.RecordPartitioner(kgo.ManualPartitioner()))}
}

// round waits until the members share the topic, and has them read and commit new records.
func (g *sharedTopic) round(kind groupKind, members ...member) {
	g.t.Helper()
	shares := g.awaitShares(kind, len(members))
	g.write()
	g.expectRead(shares, members...)
	g.awaitCommitted()
}

func (g *sharedTopic) write() {
	g.t.Helper()
	g.end += recordsPerWrite
	for p := range int32(sharedPartitions) {
		clustertest.WriteValues(g.t, g.client, g.name, p, g.lastWritten()...)
	}
}

func (g *sharedTopic) lastWritten() (values []string) {
	for offset := g.end - recordsPerWrite; offset < g.end; offset++ {
		values = append(values, strconv.FormatInt(offset, 10))
	}
	return values
}

// expectRead checks that each member reads the last write to one of the shares: all of it, once, in
// order, and nothing else.
func (g *sharedTopic) expectRead(shares []share, members ...member) {
	g.t.Helper()
	awaitRecords(g.t, sharedPartitions*recordsPerWrite, members...)
	var got, want [][]string
	for i, m := range members {
		var records []string
		for _, p := range shares[i] {
			for _, value := range g.lastWritten() {
				records = append(records, fmt.Sprint(p, " ", value))
			}
		}
		got, want = append(got, m.read.takeRecords()), append(want, records)
	}
	slices.SortFunc(got, slices.Compare)
	slices.SortFunc(want, slices.Compare)
	if !slices.EqualFunc(got, want, slices.Equal) {
		g.t.Fatalf("the members read the partitions and offsets\n%q, want\n%q", got, want)
	}
}

func (g *sharedTopic) awaitCommitted() {
	g.t.Helper()
	awaitOffsets(g.t, g.client, g.name, g.name, slices.Repeat([]int64{g.end}, sharedPartitions)...)
}

// awaitShares waits until the group is stable, and that many members own equal parts of the topic.
func (g *sharedTopic) awaitShares(kind groupKind, members int) (shares []share) {
	g.t.Helper()
	describe := g.classicShares
	if kind == consumerGroup {
		describe = g.consumerShares
	}
	ctx := rig.Context(g.t)
	eventuallySlowly(g.t, func() error {
		state, described, err := describe(ctx)
		if err != nil {
			return err
		}
		shares = described
		uneven := slices.ContainsFunc(shares, func(s share) bool { return len(s) != sharedPartitions/members })
		if state != "Stable" || len(shares) != members || uneven {
			return fmt.Errorf("the group is %s with the shares %v, want it Stable with %d equal ones", state, shares, members)
		}
		return nil
	})
	return shares
}

func (g *sharedTopic) classicShares(ctx context.Context) (state string, shares []share, err error) {
	groups, err := kadm.NewClient(g.client).DescribeGroups(ctx, g.name)
	if err != nil {
		return "", nil, err
	}
	group := groups[g.name]
	for _, m := range group.Members {
		var owned share
		if assigned, ok := m.Assigned.AsConsumer(); ok && len(assigned.Topics) == 1 {
			owned = slices.Sorted(slices.Values(assigned.Topics[0].Partitions))
		}
		shares = append(shares, owned)
	}
	return group.State, shares, group.Err
}

func (g *sharedTopic) consumerShares(ctx context.Context) (state string, shares []share, err error) {
	groups, err := kadm.NewClient(g.client).DescribeConsumerGroups(ctx, g.name)
	if err != nil {
		return "", nil, err
	}
	group := groups[g.name]
	for _, m := range group.Members {
		var owned share
		m.Assignment.Each(func(_ string, p int32) { owned = append(owned, p) })
		slices.Sort(owned)
		shares = append(shares, owned)
	}
	return group.State, shares, group.Err
}

// awaitOffsets waits until no transaction holds offsets of the group, and it has committed these
// for the topic's first partitions.
func awaitOffsets(t *testing.T, client *kgo.Client, group, topic string, want ...int64) {
	t.Helper()
	ctx := kadm.RequireStable(rig.Context(t))
	eventuallySlowly(t, func() error {
		offsets, err := kadm.NewClient(client).FetchOffsets(ctx, group)
		if err != nil {
			return err
		}
		got := slices.Repeat([]int64{-1}, len(want))
		for p := range got {
			if o, ok := offsets.Lookup(topic, int32(p)); ok && o.Err == nil {
				got[p] = o.At
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("group %s has committed %v, want %v", group, got, want)
		}
		return nil
	})
}

// eventuallySlowly is eventually for a wait of seconds that a dozen stories make at once, when
// asking at full rate would take the processors from the clients.
func eventuallySlowly(t *testing.T, condition func() error) {
	t.Helper()
	clustertest.Eventually(t, func() error {
		err := condition()
		if err != nil {
			time.Sleep(200 * time.Millisecond)
		}
		return err
	})
}
