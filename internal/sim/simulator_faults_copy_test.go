package sim

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

const (
	// strayTopic is made in the copy alone, and strayValue is its record.
	strayTopic = "stray"
	strayValue = "written to the copy"
)

// copyCluster copies every disk as it is now, and later runs the copy beside the original. It does so
// once in a seed, as a second cluster costs as much as the first.
func (s *simulation) copyCluster() {
	if s.copied != nil || s.Metadata().Format() < metadata.Format2 {
		return
	}
	s.withoutDiskFaults(func() { s.copied = s.Copy("copy-") })
	s.after(between(s.rand, longestFault/2), s.startCopy)
}

// withoutDiskFaults exempts what the simulator itself does on the disks from their faults.
func (s *simulation) withoutDiskFaults(do func()) {
	s.checked.reading.Store(true)
	defer s.checked.reading.Store(false)
	do()
}

// votersWithCopyOf returns the setting with which one voter's copy knows its own address, and the original's for the others.
func (c *Cluster) votersWithCopyOf(id ids.Node) string {
	if c.layout.Dynamic {
		return c.bootstrapServers()
	}
	return "controller.quorum.voters=" + strings.Replace(c.voters(), "@"+c.host(id)+":", "@copy-"+c.host(id)+":", 1)
}

func (s *simulation) startCopy() {
	second := s.copied
	voter := pick(s.rand, s.Machines()...)
	if s.votes(voter) && s.Controllers != 1 && s.rand.IntN(4) == 0 {
		second.Node(voter.ID).Set(s.votersWithCopyOf(voter.ID))
		second.machines = []*Machine{second.Node(voter.ID)}
	} else {
		s.after(pick(s.rand, tick, time.Second), s.useCopy)
	}
	absent := s.pickMachine().ID // the copy's followers look for this leader at the original's address
	for _, m := range second.machines {
		if m.ID != absent || len(second.machines) == 1 {
			_ = m.TryStart() // a copy of a torn directory may be refused
		}
	}
	s.after(time.Second+between(s.rand, longestFault), func() {
		for _, m := range second.machines {
			m.Kill()
		}
		s.bringStrayLog()
	})
}

// useCopy does in the copy what would cost the original most: it deletes a tiered topic. It also writes a new one.
func (s *simulation) useCopy() {
	m := pick(s.rand, s.copied.Brokers()...)
	s.send(m, &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: pick(s.rand, s.topics...).id}}})
	s.background.Go(func() {
		here := []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{int32(m.ID)}}}
		create := &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{
			{Topic: strayTopic, NumPartitions: -1, ReplicationFactor: -1, ReplicaAssignment: here},
		}}
		if _, err := Try[kmsg.Response](m, create, time.Second); err == nil {
			_, _ = Try[kmsg.Response](m, ProduceRequest(strayTopic, 1, time.Second, plain, strayValue), time.Second)
		}
	})
}

// bringStrayLog puts a log that the copy has written into one of the original's data directories. No
// decision of the original's covers it, so it must never be deleted.
func (s *simulation) bringStrayLog() {
	dir, m := partitionDir(strayTopic, 0), s.anyBroker()
	for _, from := range s.copied.machines {
		// A log that is ahead of the metadata stops the start, and the repair makes the node a new member.
		if holds(from.Disk, dir, strayValue) && !s.claimed[m] && s.mayLose(m, loss{counts: true, wiped: true, putBack: true}) {
			s.takeDown(m, func() {
				m.Kill()
				s.History.Add("put %s of the copy on the disk of %d", dir, m.ID)
				m.Disk.SetCapacity(-1)
				s.withoutDiskFaults(func() { s.must(CopyTree(m.Disk, from.Disk, dir)) })
				s.strayOn = m.Disk
			})
		}
	}
}

// holds reports whether any file below a directory has the text.
func holds(disk vfs.FS, dir, text string) bool {
	entries, _ := disk.List(dir) // what cannot be read holds nothing
	for _, e := range entries {
		name := filepath.Join(dir, e.Name)
		data, _ := vfs.ReadFile(disk, name)
		if bytes.Contains(data, []byte(text)) || e.IsDir && holds(disk, name, text) {
			return true
		}
	}
	return false
}

// checkCopy checks what the partition models cannot show: the copy has left the store alone, and the original has
// kept the log that it could not explain.
func (s *simulation) checkCopy() error {
	if s.copied != nil && s.copied.storeWrites.Load() > 0 {
		return fmt.Errorf("the copy has written or deleted %d objects of the original's store", s.copied.storeWrites.Load())
	}
	if s.strayOn != nil && !holds(s.strayOn, DataDir, strayValue) {
		return fmt.Errorf("%s-0 has been deleted, which no controller had decided", strayTopic)
	}
	return nil
}
