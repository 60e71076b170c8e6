package replica

import (
	"log/slog"
	"testing"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// A partition can be unfit to fetch one moment and fit the next, as when it starts again from the tier.
// If that happens while a request is being made, the two sides must still agree on what the session holds.
func TestPartitionThatReturnsDuringARequestStaysInTheSession(t *testing.T) {
	const leader = 2
	cfg, _, err := config.Load([]source.Value{{Name: "log.flush.interval.messages", Text: "1"}})
	if err != nil {
		t.Fatal(err)
	}
	disk := vfs.NewMem()
	m, err := Open(Options{Config: cfg, FS: disk, Dir: "/", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := m.Close(); err != nil {
			t.Error(err)
		}
	}()
	f := m.newFetcher(&metadata.Broker{ID: leader})
	setLeader := func(p *Partition, id ids.Node) {
		p.state = &metadata.Partition{Leader: id}
		m.setFetcher(p, f)
	}
	follow := func(index int32) *Partition {
		p := &Partition{m: m, id: metadata.PartitionID{Index: index}, logID: log.ID{Topic: "t", Partition: index}}
		p.cfg.Store(cfg.Topic(config.Dynamic{}, nil))
		m.openLog(p)
		setLeader(p, leader)
		m.publish(p, p.state)
		return p
	}
	leaderSide := newSession(reader{}, "", true, 0)
	exchange := func(when string, want int) {
		t.Helper()
		req := f.nextRequest()
		leaderSide.add(req)
		leaderSide.forget(req)
		f.sessionEpoch++
		if len(f.cursors) != want || len(leaderSide.entries) != want {
			t.Fatalf("%s: the follower counts %d partitions in the session and the leader %d, want %d", when, len(f.cursors), len(leaderSide.entries), want)
		}
	}
	returning, busy := follow(0), follow(1)
	exchange("at first", 2)

	// Both have had an answer. One has to sync what it got, and the other returns in that time.
	f.moved = append(f.moved, returning.id, busy.id)
	setLeader(returning, ids.NoNode)
	batch, err := m.codecs.Build(record.Plain(record.None), []record.Record{{}})
	if err == nil {
		_, err = busy.log.AppendAsLeader(batch, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	disk.Intercept(func(vfs.Op, string) error {
		disk.Intercept(nil)
		setLeader(returning, leader)
		return nil
	})
	exchange("as it returns", 1)
	exchange("afterwards", 2)
}
