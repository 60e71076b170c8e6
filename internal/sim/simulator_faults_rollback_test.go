package sim

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/state/repair"
)

const (
	metadataLog = DataDir + "/quorum/metadata.log"
	checkpoint  = DataDir + "/logs.checkpoint"
)

// putBack saves a machine's data directory, lets the machine go on, and then puts some or all of the
// directory back while the machine is down.
func (s *simulation) putBack() {
	m, saved := s.pickMachine(), vfs.NewMem()
	if s.claimed[m] || s.Metadata().Format() < metadata.Format2 || s.Dynamic && !s.hasSpareVoter() {
		return
	}
	save := func() { s.withoutDiskFaults(func() { s.must(CopyTree(saved, m.Disk, DataDir)) }) }
	if s.rand.IntN(2) == 0 {
		save()
	} else {
		s.takeDownFor(m, func() {
			_ = m.Stop() // on a failing disk the stop is not clean, and says so
			save()
		}, 0)
	}
	disk, paths := m.Disk, s.drawPaths(m)
	s.after(500*time.Millisecond+between(s.rand, longestFault), func() {
		if s.claimed[m] || m.Disk != disk {
			return
		}
		down := pick(s.rand, 0, between(s.rand, longestFault/4))
		s.after(down, func() { s.restore(m, saved, paths) }) // just before the start
		// Without a handover, a broker keeps its place in the ISRs and may go on leading.
		s.takeDownFor(m, pick(s.rand, m.Kill, func() { _ = m.Stop() }, func() { _ = m.Close() }, func() { _ = m.Close() }), down)
	})
}

func (s *simulation) drawPaths(m *Machine) []string {
	if m.ID >= FirstController {
		return []string{pick(s.rand, DataDir, metadataLog)}
	}
	p := s.anyPartition()
	log := partitionDir(s.Metadata().Topic(p.ID.Topic).Name, p.ID.Index)
	return pick(s.rand, []string{DataDir}, []string{metadataLog}, []string{checkpoint}, []string{log}, []string{log, checkpoint}, []string{log, checkpoint})
}

// restore replaces files of a machine that is down, if the fault budget allows.
func (s *simulation) restore(m *Machine, saved vfs.FS, paths []string) {
	forgets := paths[0] == DataDir || paths[0] == metadataLog
	// A voter whose whole directory is put back cannot know it. Raft is then safe only if the others agree.
	if paths[0] == DataDir && s.votes(m) && !s.otherVotersAgree(m) {
		return
	}
	if !s.mayLose(m, loss{counts: m.ID < FirstController, wiped: forgets, putBack: true}) {
		return
	}
	s.History.Add("put %v of %d back", paths, m.ID)
	m.Disk.SetCapacity(-1)
	s.withoutDiskFaults(func() {
		for _, path := range paths {
			s.must(replace(m.Disk, saved, path))
		}
	})
	if paths[0] == DataDir && m.Disk == s.strayOn {
		s.strayOn = nil
	}
}

// replace makes a file or a directory what it is on another disk, durably.
func replace(disk, saved vfs.FS, path string) error {
	if err := disk.RemoveAll(path); err != nil {
		return err
	}
	copyPath := CopyTree
	if path == metadataLog || path == checkpoint {
		copyPath = copyFile
	}
	if err := copyPath(disk, saved, path); err != nil {
		return err
	}
	return ignoreMissing(disk.SyncDir(filepath.Dir(path))) // a wiped node may not have made its folder yet
}

func (s *simulation) otherVotersAgree(m *Machine) bool {
	latest := s.Metadata().Index
	return !slices.ContainsFunc(s.Machines(), func(other *Machine) bool {
		return other != m && s.votes(other) && (other.Ready() != nil || other.Fleet.Node().Metadata().Index != latest)
	})
}

// repairIfAsked does what a node's message tells its operator, if files were put back on it.
func (s *simulation) repairIfAsked(m *Machine, refusal error) {
	if s.lost[m] == nil || !s.lost[m].putBack || !strings.Contains(refusal.Error(), "kserve repair") {
		return
	}
	steps := []repair.Step{{Action: repair.RefetchMetadata}}
	report, err := repair.Run(context.Background(), repair.Request{FS: m.Disk, Dir: DataDir, Steps: steps})
	s.History.Add("repair %d: %q, %v", m.ID, report.Done, err)
}

// restartRolledBack restarts the nodes that have learned from their peers that they were put back.
func (s *simulation) restartRolledBack() {
	for _, m := range s.Machines() {
		if lost := s.lost[m]; lost == nil || !lost.putBack || !m.Running() || m.Fleet.Node().Err() == nil {
			continue
		}
		failure := m.Fleet.Node().Err()
		s.History.Add("node %d has failed: %v", m.ID, failure)
		s.takeDownFor(m, func() {
			m.Kill()
			s.repairIfAsked(m, failure)
		}, time.Second)
	}
}

// shortAndTrusted reports whether the controller still trusts a replica of the machine that lacks committed
// records. A log that was put back may be found out only when it is opened, after the registration.
func (s *simulation) shortAndTrusted(m *Machine) bool {
	s.lost[m].known = true // so that the checks read its files
	defer func() { s.lost[m].known = false }()
	if s.checkMarkers(s.Metadata()) != nil || s.table != nil && s.checkCompacted() != nil {
		return true
	}
	for _, t := range s.topics {
		if t.phase != serving {
			continue
		}
		for p := range s.Metadata().Topic(t.id).Partitions() {
			if p.HasReplica(m.ID) && s.checkLog(m, t, p) != nil {
				return true
			}
		}
	}
	return false
}
