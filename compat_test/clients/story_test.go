package clients_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// A clientRow is a client library, as the stories of groups and transactions use it.
type clientRow struct {
	name         string // also the prefix of its topics and groups
	library      library
	settings     []string
	transactions bool
}

// stories are subtests by name.
type stories map[string]func(*testing.T)

// atOnce runs all the stories side by side. They mostly wait for heartbeats and commit timers, so
// t.Parallel, which runs one for each core, would leave the machine idle.
func atOnce(t *testing.T, all stories) {
	var running sync.WaitGroup
	for name, story := range all {
		running.Go(func() { t.Run(name, story) })
	}
	running.Wait()
}

func startThreeBrokers(t *testing.T) *rig.Cluster {
	t.Helper()
	return kserve.Start(t, kserve.Options{Brokers: 3})
}

func clientStories(c *rig.Cluster, rows []clientRow) stories {
	all := stories{}
	for _, row := range rows {
		all[row.name+" group"] = func(t *testing.T) { testSharingATopic(t, c, row) }
		if row.transactions {
			all[row.name+" transactions"] = func(t *testing.T) { testCommitAndAbort(t, c, row) }
		}
	}
	return all
}

// A member is an app, and what it has read.
type member struct {
	app
	read *transcript
}

func newMember(t *testing.T, c *rig.Cluster, start library) member {
	read := new(transcript)
	return member{start(t, c.Addrs(), read), read}
}

func testSharingATopic(t *testing.T, c *rig.Cluster, row clientRow) {
	g := newSharedTopic(t, c, row.name)
	kind := classicGroup
	if slices.Contains(row.settings, consumerProtocol) {
		kind = consumerGroup
	}
	first, second := newMember(t, c, row.library), newMember(t, c, row.library)

	t.Log("the first member reads from the start")
	g.write()
	first.join(g.name, g.name, row.settings...)
	g.expectRead(g.awaitShares(kind, 1), first)
	g.awaitCommitted()

	t.Log("a second member takes over a part")
	second.join(g.name, g.name, row.settings...)
	g.round(kind, first, second)

	t.Log("the first member leaves")
	first.leave()
	g.round(kind, second)

	t.Log("the empty group resumes where it stopped")
	second.leave()
	g.write()
	first.join(g.name, g.name, row.settings...)
	g.expectRead(g.awaitShares(kind, 1), first)
	first.leave()
}

func testCommitAndAbort(t *testing.T, c *rig.Cluster, row clientRow) {
	group, from, to := row.name+"-copier", row.name+"-from", row.name+"-to"
	createEverywhere(t, c, from, 1)
	createEverywhere(t, c, to, copyPartitions)
	client := clustertest.NewClient(t, c, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	clustertest.WriteValues(t, client, from, 0, "kept", "dropped")

	m := newMember(t, c, row.library)
	m.app.(copier).copyTwo(group, from, to, row.settings...)

	var want []string
	for p := range int32(copyPartitions) {
		clustertest.WriteValues(t, client, to, p, "last")
		var stored []string
		for _, r := range clustertest.Consume(t, c, to, p, 3) {
			stored = append(stored, string(r.Value))
		}
		if got := strings.Join(stored, " "); got != "kept dropped last" {
			t.Fatalf("partition %d holds %q, want kept, dropped and last", p, got)
		}
		want = append(want, fmt.Sprint(p, " kept"), fmt.Sprint(p, " last"))
	}
	m.join(row.name+"-reader", to, append([]string{readCommitted}, row.settings...)...)
	awaitRecords(t, len(want), m)
	m.leave()
	if got := m.read.takeRecords(); !slices.Equal(got, want) {
		t.Errorf("a read_committed consumer got %q, want %q", got, want)
	}
	awaitOffsets(t, client, group, from, 1)
}

// createEverywhere creates a topic with a replica on each broker.
func createEverywhere(t *testing.T, c *rig.Cluster, topic string, partitions int32) {
	t.Helper()
	clustertest.CreateTopic(t, c, raw.Topic{Name: topic, Partitions: partitions, Factor: int16(len(c.Addrs()))})
}

// awaitRecords waits until the members have read n records between them.
func awaitRecords(t *testing.T, n int, members ...member) {
	t.Helper()
	clustertest.Eventually(t, func() error {
		read := 0
		for _, m := range members {
			read += m.read.len()
		}
		if read < n {
			return fmt.Errorf("%d of %d records were read", read, n)
		}
		return nil
	})
}
