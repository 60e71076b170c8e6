package replica

import (
	"errors"
	"log/slog"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// compactedReplica is broker 1's replica of a compacted topic, whose other replica is on broker 2.
type compactedReplica struct {
	*Partition
	t *testing.T
}

func newCompactedReplica(t *testing.T, format metadata.Format, state metadata.Partition) compactedReplica {
	cfg, _, err := config.Load([]source.Value{{Name: "node.id", Text: "1"}, {Name: "log.cleanup.policy", Text: "compact"}})
	if err != nil {
		t.Fatal(err)
	}
	m, err := Open(Options{Config: cfg, FS: vfs.NewMem(), Dir: "/", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	m.stop() // There is no controller for the goroutines to ask.
	m.done.Wait()
	t.Cleanup(func() { _ = m.Close() }) // A replica may be offline.
	draft := metadata.Empty().Edit()
	if err := draft.Apply(&metadata.FormatSet{Format: format}); err != nil {
		t.Fatal(err)
	}
	m.image.Store(&draft.Image)
	state.Replicas = []ids.Node{1, 2}
	p := &Partition{m: m, volume: &volumeCounter{}, logID: log.ID{Topic: "t"}, state: &state}
	p.cfg.Store(cfg.Topic(config.Dynamic{}, nil))
	m.openLog(p)
	m.publish(p, &state)
	return compactedReplica{p, t}
}

// batches returns a batch of one record for each offset.
func (r compactedReplica) batches(offsets ...record.Offset) (all []byte) {
	for _, o := range offsets {
		b, err := r.m.codecs.Build(record.Plain(record.None), []record.Record{{Key: []byte("k")}})
		if err != nil {
			r.t.Fatal(err)
		}
		b.SetBaseOffset(o)
		b.SetLeaderEpoch(0)
		all = append(all, b...)
	}
	return all
}

// hear gives the replica a leader's answer, and checks where its log then ends.
func (r compactedReplica) hear(what string, answer kmsg.FetchResponseTopicPartition, wantEnd record.Offset) {
	r.t.Helper()
	l := r.log
	if err := r.follow(position{Position: isr.Position{Offset: l.Bounds().End}}, &answer); err != nil || l.Bounds().End != wantEnd {
		r.t.Fatalf("%s: the log ends at %d with the error %v, want %d", what, l.Bounds().End, err, wantEnd)
	}
}

func (r compactedReplica) answer(purge *log.Purge, highWatermark int64, offsets ...record.Offset) kmsg.FetchResponseTopicPartition {
	answer := kmsg.NewFetchResponseTopicPartition()
	answer.HighWatermark, answer.LogStartOffset, answer.RecordBatches = highWatermark, 0, r.batches(offsets...)
	if purge != nil {
		answer.UnknownTags.Set(purgeTag, wire.Append(nil, purge))
	}
	return answer
}

func TestAStaleLogStaysWhileTheControllerCountsOnIt(t *testing.T) {
	self := []ids.Node{1}
	for name, state := range map[string]metadata.Partition{
		"in sync": {Leader: 2, ISR: self}, "eligible": {Leader: 2, Eligible: self}, "last known": {Leader: 2, LastKnown: self},
	} {
		r := newCompactedReplica(t, metadata.Format2, state)
		r.hear(name, r.answer(nil, 1, 0), 1)
		r.hear(name, r.answer(&log.Purge{Below: 5, ID: 1}, 9, 8), 1)
		if r.failure == nil || !r.failure.discarding {
			t.Errorf("%s: the controller is not to be told of the discarding: %+v", name, r.failure)
		}
	}
}

func TestAFollowerOfALeaderOfFormat1(t *testing.T) {
	r := newCompactedReplica(t, metadata.Format1, metadata.Partition{Leader: 2})
	r.hear("at first", r.answer(nil, 2, 0, 1), 2)
	r.hear("offsets without a gap", r.answer(nil, 9, 2), 3)
	r.hear("a gap after it had caught up", r.answer(nil, 9, 6), 0)
	r.hear("the copy begins", r.answer(nil, 9, 0), 1)
	r.hear("the same gap in the copy", r.answer(nil, 9, 6, 8), 9)
	r.hear("a gap that a newer leader vouches for", r.answer(&log.Purge{}, 12, 11), 12)
	refusal := r.answer(&log.Purge{Below: 15, ID: 1}, 20)
	refusal.ErrorCode = kerr.OffsetOutOfRange.Code
	r.hear("a newer leader's refusal", refusal, 0)
}

func (r compactedReplica) leadAfterPurge() {
	r.hear("copying", r.answer(&log.Purge{Below: 5, ID: 1}, 7, 0, 6), 7)
	r.state = &metadata.Partition{Leader: 1, LeaderEpoch: 1, Replicas: r.state.Replicas, ISR: []ids.Node{1}}
	r.assumeRole()
}

func TestALeaderSendsAStaleFollowerOfFormat1BackToTheStart(t *testing.T) {
	r := newCompactedReplica(t, metadata.Format1, metadata.Partition{Leader: 2})
	r.leadAfterPurge()
	for _, step := range []struct {
		offset record.Offset
		want   error
	}{{5, nil}, {4, kerr.OffsetOutOfRange}, {0, nil}, {1, nil}} {
		e := &entry{position: position{Position: isr.Position{Offset: step.offset, LeaderEpoch: 1}}}
		res := r.read(e, reader{replica: controller.Sender{ID: 2, Epoch: 1}}, 1000, true)
		r.unwatch(e)
		if res.records != nil {
			res.records.Release()
		}
		if !errors.Is(res.err, step.want) {
			t.Errorf("a fetch at %d: got %v, want %v", step.offset, res.err, step.want)
		}
	}
}

func TestTombstonesStayDuringAScan(t *testing.T) {
	r := newCompactedReplica(t, metadata.Format2, metadata.Partition{Leader: 2})
	r.leadAfterPurge()
	var limits []record.Offset
	note := func(record.Batch) error {
		limits = append(limits, purgeLimits{r.m}.PurgeLimit(r.logID))
		return nil
	}
	_, err := r.Scan(1, note)
	if err := errors.Join(err, note(nil)); err != nil || !slices.Equal(limits, []record.Offset{0, 0, log.NoPurgeLimit}) {
		t.Errorf("the limits at two batches and afterwards are %v, with the error %v", limits, err)
	}
}
