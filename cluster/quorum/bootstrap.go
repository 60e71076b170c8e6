package quorum

import (
	"context"
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
)

// An InitialMember is a node of a cluster that is bootstrapped offline.
type InitialMember struct {
	NodeID      ids.Node
	DirectoryID [16]byte
	Votes       bool
	Dir         string // as in [Options]; it must hold no log
}

// Bootstrap writes the logs of a new cluster before any of its nodes has run, and returns the cluster id. The Machine
// starts with the given state.
func Bootstrap(disk vfs.FS, nodes []InitialMember, state []byte) (clusterID string, _ error) {
	var all members
	for _, f := range nodes {
		id := raftID(f.NodeID, f.DirectoryID)
		if f.Votes {
			all.voters = append(all.voters, id)
		} else {
			all.learners = append(all.learners, id)
		}
	}
	cluster := newClusterIdentity("", slices.Clone(all.voters))
	for _, f := range nodes {
		// A node that joins later assumes that index 1 is the empty state, so this snapshot must have a higher index.
		c := firstContents(cluster, raftID(f.NodeID, f.DirectoryID))
		c.snapshot.index, c.snapshot.members, c.snapshot.state, c.update.commit = 2, all, state, 2
		if err := writeFirstLog(disk, f.Dir, c); err != nil {
			return "", fmt.Errorf("writing the metadata log in %s: %w", f.Dir, err)
		}
	}
	return cluster.clusterID, nil
}

func writeFirstLog(disk vfs.FS, dir string, c *contents) error {
	file, _, err := openLogFile(disk, dir)
	if err != nil {
		return err
	}
	return writeLog(file, c)
}

// writeLog durably replaces the log of a node that is not running.
func writeLog(file *logFile, c *contents) error {
	if err := vfs.MkdirDurable(file.fs, file.dir); err != nil {
		return err
	}
	if err := file.replace(c); err != nil {
		return err
	}
	return file.syncDir()
}

// BootstrapID returns a string that tells this cluster from any other with the same cluster id. It is made from the
// initial voters, and never changes.
func (n *Node) BootstrapID(ctx context.Context) (string, error) {
	return runOnLoop(ctx, n, func(l *loop, p promise[string]) {
		var text string
		for _, id := range l.cluster.initialVoters {
			text += fmt.Sprintf("%016x", id)
		}
		p.resolve(text, nil)
	})
}
