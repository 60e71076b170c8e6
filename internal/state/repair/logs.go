package repair

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/setaside"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/log"
)

// otherReplicas is what is known about the other replicas of a log's partition.
type otherReplicas struct {
	id log.ID // zero if neither the log nor the metadata has it
	// unassigned says that the metadata does not assign the partition to this node. sole says that there is no other
	// replica.
	unassigned, sole bool
	// allExamined says that all other replicas are in this directory. hasWholeCopy says that one of them is undamaged
	// and ends no earlier than this one.
	allExamined, hasWholeCopy bool
}

// mayCopy reports whether the broker may be able to copy the log from another replica.
func (r otherReplicas) mayCopy() bool { return !r.sole && (r.hasWholeCopy || !r.allExamined) }

// logToCut returns the log as the cut is to see it. Only a sole replica keeps the part that follows missing first
// segments.
func (r otherReplicas) logToCut(e *log.Findings) *log.Findings {
	if r.sole {
		return e
	}
	return e.WithFixedStart()
}

func (d *dataDir) replicasOf(n *node, e *log.Findings) otherReplicas {
	r := otherReplicas{id: e.ID, sole: d.role(n) == quorum.Alone}
	image := d.newestImage(n)
	if image == nil || n.id == nil {
		return r
	}
	if r.id == (log.ID{}) {
		r.id = idByName(image, e.Name)
	}
	p := image.Partition(metadata.PartitionID{Topic: r.id.TopicID, Index: r.id.Partition})
	if p == nil || !p.HasReplica(*n.id) {
		cause, _ := n.metadataFault() // The diagnosis of the metadata reports the error.
		r.unassigned = cause == ""
		return r
	}
	r.sole, r.allExamined = len(p.Replicas) == 1, d.nested
	r.hasWholeCopy = slices.ContainsFunc(p.Replicas, func(id ids.Node) bool {
		if d.node(id) == nil {
			return false
		}
		other := d.node(id).logs.Named(e.Name)
		return other != nil && other.ID == r.id && other.Damage == nil && other.End >= e.End
	})
	return r
}

// newestImage returns the newest image of a node's cluster that the directory holds, or nil.
func (d *dataDir) newestImage(n *node) *metadata.Image {
	newest := quorum.Newest(d.stoppedNodes())
	i := slices.IndexFunc(d.nodes, func(other *node) bool { return other.log == newest })
	if !d.nested || i < 0 {
		return n.ownImage()
	}
	return d.nodes[i].image
}

// idByName returns the partition that has a directory of the given name, or the zero ID.
func idByName(image *metadata.Image, name string) log.ID {
	dash := strings.LastIndexByte(name, '-')
	index, err := strconv.ParseInt(name[dash+1:], 10, 32)
	t := image.TopicNamed(name[:dash])
	if err != nil || t == nil {
		return log.ID{}
	}
	return log.ID{Topic: t.Name, TopicID: t.ID, Partition: int32(index)}
}

func (n *node) errNoLog(name string) error {
	return fmt.Errorf("%s has no log %q: name a partition as TOPIC-NUMBER, like its directory", n.dir.Path, name)
}

func (d *dataDir) planCut(n *node, step Step) (change, error) {
	e := n.logs.Named(step.Partition)
	if e == nil {
		return nil, n.errNoLog(step.Partition)
	}
	if e.Damage == nil {
		return noChange(step, "the log is not damaged"), nil
	}
	r := d.replicasOf(n, e)
	if r.id == (log.ID{}) {
		return nil, fmt.Errorf("neither the log nor the metadata says which topic it belongs to: use %s", Step{SetAside, e.Name})
	}
	return func() ([]string, error) {
		if err := n.markLogsChanged(); err != nil {
			return nil, err
		}
		kept, err := n.copyAside(e.Name, step, n.logs.CheckpointPath())
		if err != nil {
			return nil, err
		}
		cut := r.logToCut(e)
		done := fmt.Sprintf("%s now ends at offset %d; that gives up %s; what was cut is in %s",
			filepath.Join(n.dir.Path, e.Name), cut.End, lossOfCut(cut), kept)
		if err := n.logs.Truncate(cut, r.id, kept); err != nil {
			return nil, err
		}
		e.Damage, e.Bytes, e.IntactBytes = nil, cut.IntactBytes, cut.IntactBytes
		return []string{done}, nil
	}, nil
}

// planSetAside leaves the log's entry in the checkpoint. The broker then reports the log as damaged. Without the entry
// it would report an empty log, which could be elected leader.
func (d *dataDir) planSetAside(n *node, step Step) (change, error) {
	e := n.logs.Named(step.Partition)
	if e == nil {
		return nil, n.errNoLog(step.Partition)
	}
	if e.Missing {
		return noChange(step, "the log is gone already"), nil
	}
	if r := d.replicasOf(n, e); !r.mayCopy() && !r.unassigned {
		return nil, fmt.Errorf("there is no whole replica to copy it from: use %s", Step{Cut, e.Name})
	}
	return func() ([]string, error) {
		if err := n.markLogsChanged(); err != nil {
			return nil, err
		}
		path := filepath.Join(n.dir.Path, e.Name)
		kept, err := setaside.Move(n.fs, n.dir.Path, path, "by kserve repair "+step.String())
		if err != nil {
			return nil, err
		}
		n.logs.Logs = slices.DeleteFunc(n.logs.Logs, func(other *log.Findings) bool { return other == e })
		return []string{fmt.Sprintf("%s is moved to %s", path, kept)}, nil
	}, nil
}

func planResetCheckpoint(n *node, step Step) (change, error) {
	if n.logs.Checkpoint == nil {
		return noChange(step, "the checkpoint is not damaged"), nil
	}
	if slices.ContainsFunc(n.logs.Logs, func(e *log.Findings) bool { return e.Damage != nil && !e.Missing }) {
		return nil, errors.New("the next start would cut the logs that are damaged: repair those first")
	}
	return func() ([]string, error) {
		if err := n.markLogsChanged(); err != nil {
			return nil, err
		}
		kept, err := n.copyAside(checkpointSubject, step, n.logs.CheckpointPath())
		if err != nil {
			return nil, err
		}
		if err := n.logs.RewriteCheckpoint(); err != nil {
			return nil, err
		}
		return []string{fmt.Sprintf("%s is written anew; the old one is in %s", n.logs.CheckpointPath(), kept)}, nil
	}, nil
}
