package backup

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

// Target is the cluster that a restore makes.
type Target struct {
	FS  vfs.FS
	Dir string
	// Nodes has at least one broker and one voter.
	Nodes []datadir.NodeSlot
	// ReplicationFactor replaces that of every topic, unless it is 0.
	ReplicationFactor int
	// TopicConfigs are set on every topic. They have passed [config.ValidateTopicOfAnyRelease].
	TopicConfigs config.Overrides
	// AllowExpired restores even if retention would delete records as soon as the cluster starts.
	AllowExpired bool
}

// Restored is the outcome of a restore. Its JSON form is offered to users.
type Restored struct {
	Summary
	NewClusterID string `json:"new_cluster_id"`
	// AbortedTransactions counts the transactions that were open at the end of a partition's records, once for each
	// partition.
	AbortedTransactions int64 `json:"aborted_transactions"`
	// Notes say which settings the restore had to change.
	Notes []string `json:"notes"`
}

// Restore verifies a generation, and then writes a new cluster from it into an empty directory. Generation 0 means the
// newest. No node can start in the directory unless the restore has succeeded.
func Restore(ctx context.Context, store objstore.Store, generation int, to Target, progress *Progress) (Restored, error) {
	if err := datadir.CheckEmpty(to.FS, to.Dir); err != nil {
		return Restored{}, err
	}
	c, m, err := open(ctx, store, generation)
	if err != nil {
		return Restored{}, err
	}
	retention, err := newRetentionCheck(m, to.TopicConfigs)
	if err != nil {
		return Restored{}, err
	}
	if err := m.verify(ctx, store, progress, retention.add); err != nil {
		return Restored{}, c.suggestOtherGenerations(err)
	}
	if err := retention.check(time.Now()); err != nil && !to.AllowExpired {
		return Restored{}, err
	}
	draft, notes, err := planMetadata(m, to)
	if err != nil {
		return Restored{}, err
	}
	outcome := Restored{Summary: c.summary(m), Notes: append([]string{}, notes...)}
	err = datadir.Fill(to.FS, to.Dir, func(root string) (err error) {
		dirs := map[ids.Node]*datadir.Dir{}
		defer func() {
			for _, dir := range dirs {
				err = errors.Join(err, dir.Close())
			}
		}()
		for _, node := range to.Nodes {
			dir, err := datadir.Open(to.FS, filepath.Join(root, node.Dir), node.ID)
			if err != nil {
				return err
			}
			dirs[node.ID] = dir
		}
		w := &logWriter{manifest: m, image: &draft.Image, store: store, progress: progress}
		if err := w.writeAll(ctx, to.FS, dirs); err != nil {
			return err
		}
		outcome.AbortedTransactions = w.aborted.Load()
		outcome.NewClusterID, err = bootstrap(to, dirs, draft)
		return err
	})
	if vfs.IsFull(err) {
		err = fmt.Errorf("%w: the restore needs room for %d bytes of records, times their replicas", err, outcome.Bytes)
	}
	return outcome, err
}

// bootstrap writes the quorum's first metadata into the directories, and marks every broker as cleanly stopped.
func bootstrap(to Target, dirs map[ids.Node]*datadir.Dir, draft *metadata.Draft) (clusterID string, err error) {
	var members []quorum.InitialMember
	for i, node := range to.Nodes {
		dir, epoch := dirs[node.ID], metadata.BrokerEpoch(i+1)
		members = append(members, quorum.InitialMember{NodeID: node.ID, DirectoryID: dir.ID(), Votes: node.Votes, Dir: dir.QuorumPath()})
		if !node.Broker {
			continue
		}
		if err := draft.Apply(&metadata.Broker{ID: node.ID, Epoch: epoch, State: metadata.Stopped, Directory: dir.ID()}); err != nil {
			return "", err
		}
		if err := dir.MarkCleanStop(int64(epoch)); err != nil {
			return "", err
		}
	}
	clusterID, err = quorum.Bootstrap(to.FS, members, draft.Snapshot())
	if err != nil {
		return "", err
	}
	for _, dir := range dirs {
		if err := dir.SetClusterID(clusterID); err != nil {
			return "", err
		}
	}
	return clusterID, nil
}
