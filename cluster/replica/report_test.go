package replica

import (
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// leaderlessReplica returns an empty replica of a manager that runs nothing in the background.
func leaderlessReplica(t *testing.T) *Partition {
	t.Helper()
	disk := vfs.NewMem()
	if err := disk.MkdirAll("data"); err != nil {
		t.Fatal(err)
	}
	store, err := log.OpenManager(log.ManagerOptions{FS: disk, Dir: "data", Codecs: record.NewCodecs()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	})
	m := &Manager{logs: store, codecs: record.NewCodecs(), disputes: map[*Partition]record.Epoch{}}
	p := &Partition{m: m, logID: log.ID{Topic: "t", TopicID: [16]byte{1}}, state: &metadata.Partition{Leader: ids.NoNode}}
	p.log, err = store.Open(p.logID, config.DefaultTopic())
	if err != nil {
		t.Fatal(err)
	}
	m.partitions = map[metadata.PartitionID]*Partition{p.id: p}
	m.topics = map[metadata.UUID]*hostedTopic{p.id.Topic: {}}
	return p
}

func TestReportClaimsNoEpochForAGapAtTheStart(t *testing.T) {
	p := leaderlessReplica(t)
	b, err := p.m.codecs.Build(record.Plain(record.None), []record.Record{{Value: []byte("a")}})
	if err != nil {
		t.Fatal(err)
	}
	b.SetBaseOffset(7)
	b.SetLeaderEpoch(5)
	if err := p.log.Reset(2); err != nil {
		t.Fatal(err)
	}
	if err := p.log.AppendAsFollower(b, 5); err != nil {
		t.Fatal(err)
	}
	report, _ := p.logReport()
	want := []controller.EpochEnd{{Epoch: 5, End: 8}, {Epoch: record.NoEpoch, End: 7}}
	if !slices.Equal(report.Epochs, want) || report.StartEpoch != 5 {
		t.Errorf("got epochs %v from %d, want %v from 5", report.Epochs, report.StartEpoch, want)
	}
}

func TestDisputeEndsWithItsReplica(t *testing.T) {
	p := leaderlessReplica(t)
	var removal sync.WaitGroup
	p.mu.Lock() // as a fetcher does that acts on an answer
	removal.Go(func() { p.m.remove(p) })
	for len(p.m.Partitions()) > 0 {
		runtime.Gosched()
	}
	p.m.dispute(p)
	p.mu.Unlock()
	removal.Wait()
	if reports := p.m.LogReports(); len(reports) > 0 {
		t.Errorf("still reported: %v", reports)
	}
}
