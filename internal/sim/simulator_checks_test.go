package sim

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

// checkState is what the checks remember.
type checkState struct {
	// The metadata entry and the time of the last check that read the disks.
	index uint64
	at    time.Time
	// used is how full each disk was at the last tick.
	used map[*Machine]int64
	// states holds each partition as last seen, and leaders the leader of each of its epochs.
	states  map[metadata.PartitionID]*metadata.Partition
	leaders map[partitionEpoch]ids.Node
	// written identifies the batch that each leader epoch wrote at an offset.
	written map[batchPosition]uint32
	// tiered holds the batches of each object that has been read.
	tiered map[string][]record.Batch
	codecs *record.Codecs
	// reading exempts the checks' own reads from disk faults.
	reading atomic.Bool
}

type partitionEpoch struct {
	partition metadata.PartitionID
	epoch     record.Epoch
}

type batchPosition struct {
	partitionEpoch
	offset record.Offset
}

func describe(p *metadata.Partition) string {
	return fmt.Sprintf("leader %d in epoch %d, replicas %v, ISR %v, eligible %v, last known %v",
		p.Leader, p.LeaderEpoch, p.Replicas, p.ISR, p.Eligible, p.LastKnown)
}

// checkInvariants checks the cluster while all of it is at rest. It reads the disks whenever the metadata has
// changed or a disk has lost bytes, and otherwise once a second.
func (s *simulation) checkInvariants() {
	s.T.Helper()
	a, image := &s.checked, s.Metadata()
	if a.states == nil {
		a.states, a.leaders, a.written = map[metadata.PartitionID]*metadata.Partition{}, map[partitionEpoch]ids.Node{}, map[batchPosition]uint32{}
		a.codecs, a.used, a.tiered = record.NewCodecs(), map[*Machine]int64{}, map[string][]record.Batch{}
	}
	for _, t := range s.topics {
		for _, l := range t.models {
			_, _, failure := l.promises()
			s.must(failure)
		}
	}
	if s.pipeline != nil {
		s.must(s.pipeline.model.check())
	}
	s.noteRecoveries(image)
	shrunk := false
	for _, m := range s.Machines() {
		used := m.Disk.Used()
		shrunk, a.used[m] = shrunk || used < a.used[m], used
	}
	if image.Index == a.index && !shrunk && time.Since(a.at) < time.Second {
		return
	}
	a.index, a.at = image.Index, time.Now()

	for _, m := range s.Machines() {
		if m.Running() {
			s.must(a.checkLeaders(m.Fleet.Node().Metadata()))
		}
	}
	for p := range image.Partitions() {
		if before := a.states[p.ID]; before == nil || before.Epoch != p.Epoch {
			a.states[p.ID] = p
			s.History.add("   ", image.Topic(p.ID.Topic).Describe(p.ID.Index)+": "+describe(p))
		}
	}
	s.must(s.checkFormat(image))
	s.must(s.checkMarkers(image))
	for _, t := range s.topics {
		if t.phase != serving {
			continue
		}
		for p := range image.Topic(t.id).Partitions() {
			for _, id := range p.Replicas {
				s.must(s.checkReplica(s.Node(id), t, p))
			}
		}
	}
}

func (s *simulation) must(err error) {
	s.T.Helper()
	if err != nil {
		s.History.Add("VIOLATION: %v", err)
		s.T.Fatal(err)
	}
}

// noteRecoveries returns to the fault budget the machines that have recovered.
func (s *simulation) noteRecoveries(image *metadata.Image) {
	for m, lost := range s.lost {
		lost.known = lost.known || m.Ready() == nil && (!lost.putBack || m.Fleet.Node().Metadata().Index >= lost.index && !s.shortAndTrusted(m))
		recovered := lost.known
		for p := range image.Partitions() {
			recovered = recovered && (!p.HasReplica(m.ID) || p.InISR(m.ID))
		}
		if recovered {
			delete(s.lost, m)
		}
	}
}

// intact reports false while a machine's files may be torn and the controller cannot know yet.
func (s *simulation) intact(m *Machine) bool { return s.lost[m] == nil || s.lost[m].known }

// checkLeaders checks that no node has ever seen two leaders in one epoch.
func (a *checkState) checkLeaders(image *metadata.Image) error {
	for p := range image.Partitions() {
		t := partitionEpoch{p.ID, p.LeaderEpoch}
		if other, seen := a.leaders[t]; seen && other != p.Leader {
			return fmt.Errorf("epoch %d of %s has the leaders %d and %d", t.epoch, image.Topic(p.ID.Topic).Describe(p.ID.Index), other, p.Leader)
		}
		a.leaders[t] = p.Leader
	}
	return nil
}

// checkReplica reads a replica's files. Whatever its state, it must agree with every other replica
// on what each epoch wrote. If the controller would elect it, it must hold all that is committed
// and not in the tier.
func (s *simulation) checkReplica(m *Machine, t *topic, p *metadata.Partition) error {
	if !s.intact(m) {
		return nil
	}
	return s.checkLog(m, t, p)
}

func (s *simulation) checkLog(m *Machine, t *topic, p *metadata.Partition) error {
	from, to, _ := t.models[p.ID.Index].promises()
	if !p.Trusted(m.ID) {
		to = 0
	}
	batches, err := s.batches(m, t.name, p.ID)
	if err == nil && s.Tiered {
		var tiered []record.Batch
		tiered, err = s.tieredBatches(p.ID)
		batches = append(tiered, batches...)
	}
	if err == nil {
		err = s.checked.checkWritten(p.ID, batches)
	}
	if err == nil {
		err = s.checked.checkHolds(batches, from, to, t.compact)
	}
	if err != nil {
		return fmt.Errorf("%s-%d on broker %d (%s): %w", t.name, p.ID.Index, m.ID, describe(p), err)
	}
	return nil
}

// batches returns a replica's batches, or none if its directory is still a deleted topic's.
func (s *simulation) batches(m *Machine, topic string, id metadata.PartitionID) ([]record.Batch, error) {
	s.checked.reading.Store(true)
	defer s.checked.reading.Store(false)
	if !m.Owns(topic, id) {
		return nil, nil
	}
	return m.Batches(topic, id.Index)
}

func (a *checkState) checkWritten(id metadata.PartitionID, batches []record.Batch) error {
	for _, b := range batches {
		// Compaction changes the bytes, but not where in the producer's sequence the batch lies.
		at, mark := batchPosition{partitionEpoch{id, b.LeaderEpoch()}, b.BaseOffset()}, uint32(b.BaseSequence())<<8^uint32(b.NextOffset())
		if other, seen := a.written[at]; seen && other != mark {
			return fmt.Errorf("epoch %d wrote two different batches at offset %d", at.epoch, at.offset)
		}
		a.written[at] = mark
	}
	return nil
}

// checkHolds checks that the batches hold the committed records from one offset to another. Of a
// compacted topic they need hold only each key's latest.
func (a *checkState) checkHolds(batches []record.Batch, from, to int, compact bool) (err error) {
	if from >= to {
		return nil
	}
	held := make([]bool, to)
	newest := make([]int, compactedKeys)
	for _, b := range batches {
		if bad := a.codecs.Each(b, func(r record.Record) bool {
			switch n := number(r.Value); {
			case int(r.Offset) != n:
				err = fmt.Errorf("offset %d holds record %d", r.Offset, n)
			case n < to:
				held[n] = true
				fallthrough
			default:
				newest[n%compactedKeys] = n
			}
			return err == nil
		}); bad != nil || err != nil {
			return errors.Join(bad, err)
		}
	}
	for n := from; n < to; n++ {
		if !held[n] && (!compact || newest[n%compactedKeys] <= n) {
			return fmt.Errorf("offset %d is missing, though all below %d are committed", n, to)
		}
	}
	return nil
}

// checkFinalLogs checks that, with all at rest, every replica holds every record and no other.
func (s *simulation) checkFinalLogs() {
	s.T.Helper()
	s.checked.index = 0
	s.checkInvariants()
	for _, t := range s.topics {
		for p := range s.Metadata().Topic(t.id).Partitions() {
			from, to, _ := t.models[p.ID.Index].promises()
			for _, m := range s.Brokers() {
				s.until("only the replicas have files, and none has a record too many", func() error {
					batches, err := s.batches(m, t.name, p.ID)
					end := 0
					if len(batches) > 0 {
						end = int(batches[len(batches)-1].NextOffset())
					}
					if state := s.Metadata().Partition(p.ID); err != nil || end > to || end > 0 && !slices.Contains(state.Replicas, m.ID) {
						return fmt.Errorf("%s-%d on broker %d ends at %d; committed are %d to %d: %w", t.name, p.ID.Index, m.ID, end, from, to, err)
					}
					return nil
				})
			}
		}
	}
}

// Owns reports whether the disk has a directory for the partition, and not one of a topic that once
// had the same name.
func (m *Machine) Owns(topic string, id metadata.PartitionID) bool {
	identity, err := vfs.ReadFile(m.Disk, filepath.Join(partitionDir(topic, id.Index), "partition.id"))
	return err == nil && bytes.Contains(identity, id.Topic[:])
}
