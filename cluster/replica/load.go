package replica

import (
	"github.com/kserve-broker/kserve/base/setaside"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/log"
)

// disposal is the reason why a log is set aside. The zero value deletes the log instead, and takes a committed
// decision.
type disposal string

const (
	deleted        disposal = ""
	unreadableID   disposal = "its topic id cannot be read, and no partition of that name is assigned to this broker"
	noEvidence     disposal = "it is not assigned to this broker, and carries no evidence that it ever was"
	otherDirectory disposal = "it is not assigned to this broker, and comes from another data directory"
	otherHistory   disposal = "it was assigned in a change that the cluster's metadata does not have"
	damaged        disposal = "it is damaged, and is copied again from the leader"
)

// disposalOf decides about a log that an image does not assign to the broker with the given directory. If the image
// descends from one that did assign it, the topic has since been deleted or the replica moved, and the log may be
// deleted.
func disposalOf(a log.Assignment, image *metadata.Image, directory metadata.UUID) disposal {
	switch {
	case a == log.Assignment{}:
		return noEvidence
	case a.Directory != directory:
		return otherDirectory
	case !image.Includes(metadata.Mark{Term: a.Term, Index: a.Index}):
		return otherHistory
	}
	return deleted
}

// loadLogs disposes of the logs that the first image does not assign to this broker, and recovers the others in
// parallel.
func (m *Manager) loadLogs(image *metadata.Image) {
	self := image.Broker(m.Config.ID)
	// assigned returns the topic of the log's name, if this broker has a replica of that partition of it.
	assigned := func(id log.ID) *metadata.Topic {
		t := image.TopicNamed(id.Topic)
		if t == nil || t.Partition(id.Partition) == nil || !t.Partition(id.Partition).HasReplica(self.ID) {
			return nil
		}
		return t
	}
	for _, id := range m.logs.Unidentified() {
		if assigned(id) == nil { // Otherwise it may be that replica, and counts as a damaged one.
			m.dispose(id, unreadableID)
		}
	}
	var kept []log.OpenRequest
	configs := map[metadata.UUID]*config.Topic{}
	for _, id := range m.logs.Stored() {
		t := assigned(id)
		if t == nil || t.ID != id.TopicID {
			m.dispose(id, disposalOf(m.logs.Assignment(id), image, self.Directory))
			continue
		}
		if configs[t.ID] == nil {
			configs[t.ID] = m.topicConfig(image, t)
		}
		kept = append(kept, log.OpenRequest{ID: id, Config: configs[t.ID]})
	}
	m.logs.OpenAll(kept)
	m.recovered = make(map[log.ID]*log.OpenRequest, len(kept))
	for i := range kept {
		m.recovered[kept[i].ID] = &kept[i]
	}
}

// noteAssignment records in a log that an image has assigned it to this broker. disposalOf needs that evidence to
// delete the log later.
func (m *Manager) noteAssignment(id log.ID, l *log.Log, image *metadata.Image) {
	directory := image.Broker(m.Config.ID).Directory
	if l == nil || image.Format() < metadata.Format2 || disposalOf(m.logs.Assignment(id), image, directory) == deleted {
		return
	}
	l.Assign(m.assignmentIn(image))
}

// dispose deletes a log or sets it aside, and reports whether that worked. If it did not, runRepairs tries again.
func (m *Manager) dispose(id log.ID, how disposal) bool {
	var err error
	if how == deleted {
		err = m.logs.Delete(id)
	} else {
		err = m.logs.SetAside(id, string(how))
	}
	if err == nil {
		delete(m.undisposed, id)
		return true
	}
	if _, known := m.undisposed[id]; !known {
		m.Logger.Warn("a log could not be removed from its place; trying again", "partition", id.String(), "error", err)
		m.undisposed[id] = how
	}
	return false
}

// SetAside counts the logs and files that are set aside in the broker's data directory. It lists them on the disk,
// so that it notices when the operator has removed them. On a stalled disk it finds none.
func (m *Manager) SetAside() int {
	if m.Stalled() {
		return 0
	}
	paths, _ := setaside.List(m.FS, m.Dir) // A folder that cannot be read is no reason to fail a health check.
	return len(paths)
}

// LastEntry returns what [log.Manager.LastEntry] does for this broker's logs.
func (m *Manager) LastEntry(directory [16]byte) (string, uint64) {
	return m.logs.LastEntry(directory)
}

// assignmentIn names an image of format 2, and this broker's data directory in that image.
func (m *Manager) assignmentIn(image *metadata.Image) log.Assignment {
	mark := image.Mark()
	return log.Assignment{Term: mark.Term, Index: mark.Index, Directory: image.Broker(m.Config.ID).Directory}
}
