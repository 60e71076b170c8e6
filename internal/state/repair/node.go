package repair

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/setaside"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/membership"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/node/datadir"
	"github.com/kserve-broker/kserve/log"
)

// metadataCopy is one node's copy of the metadata.
type metadataCopy struct {
	log *quorum.Stored
	// image is the result of replaying the readable part of the log, or nil.
	image *metadata.Image
}

func noMetadata() metadataCopy { return metadataCopy{new(quorum.Stored), metadata.Empty()} }

func readMetadata(disk vfs.FS, dir string) (metadataCopy, error) {
	stored, err := quorum.Read(disk, datadir.QuorumPath(dir))
	if err != nil || !stored.Readable() {
		return metadataCopy{log: stored}, err
	}
	store := metadata.NewStore()
	err = stored.Replay(store)
	return metadataCopy{stored, store.Image()}, err
}

// lacks reports whether another copy of the same cluster's metadata has entries that this one has not.
func (c metadataCopy) lacks(other metadataCopy) bool {
	return c.log.Lacks(other.log) || c.image.Contradicts(other.image.Mark())
}

// node is what one node's directory holds.
type node struct {
	fs  vfs.FS
	dir *datadir.Stopped
	id  *ids.Node // nil if neither a file nor the request gives the id
	metadataCopy
	logs *log.Report
}

func (n *node) readMetadata() (err error) {
	n.metadataCopy, err = readMetadata(n.fs, n.dir.Path)
	switch {
	case err != nil:
		return err
	case n.identified():
		n.id = new(n.dir.NodeID)
	case n.id == nil && n.log.Readable():
		writer, _ := n.log.Writer()
		n.id = &writer
	}
	return nil
}

func (n *node) examineLogs(ctx context.Context, keys coordinatorKeys) (err error) {
	n.logs, err = log.Examine(ctx, n.fs, n.dir.Path, keys.collect)
	return err
}

func (n *node) identified() bool { return n.dir.Identity != datadir.Identity{} }

// owner returns the node that the directory belongs to. It reads the identity file or, without one, the metadata. It
// returns the zero value if neither says.
func (n *node) owner() quorum.Owner {
	if n.identified() || n.image == nil {
		return quorum.Owner(n.dir.Identity)
	}
	writer, cluster := n.log.Writer()
	var candidates []metadata.UUID
	if b := n.image.Broker(writer); b != nil {
		candidates = append(candidates, b.Directory)
	}
	for _, dir := range n.image.Directories() {
		candidates = append(candidates, dir.ID)
	}
	for _, id := range candidates {
		owner := quorum.Owner{NodeID: writer, DirectoryID: id, ClusterID: cluster}
		if writer == *n.id && n.log.WrittenBy(owner) {
			return owner
		}
	}
	return quorum.Owner{}
}

// metadataFault returns why the node would refuse to start on its metadata log, or "".
func (n *node) metadataFault() (string, error) {
	owner := n.owner()
	if n.dir.Fault != nil && owner == (quorum.Owner{}) {
		return n.dir.Fault.Cause + ", and its metadata does not say whose it is", nil
	}
	if fault := n.log.Check(owner); fault != nil {
		return fault.Cause, nil
	}
	if !n.log.Readable() {
		return "", nil
	}
	err := membership.CheckStored(n.log, n.evidence())
	if fault, isFault := errors.AsType[*quorum.LogError](err); isFault {
		return fault.Cause, nil
	}
	return "", err
}

// evidence returns what the node's other files prove about how far its metadata had come.
func (n *node) evidence() membership.Evidence {
	evidence := membership.Evidence{CleanEpoch: metadata.BrokerEpoch(n.dir.CleanStopEpoch())}
	evidence.File, evidence.Entry = n.logs.LastEntry(n.owner().DirectoryID)
	return evidence
}

// ownImage returns the node's image, or nil if it has none or the image belongs to another cluster.
func (n *node) ownImage() *metadata.Image {
	if n.image == nil {
		return nil
	}
	if _, cluster := n.log.Writer(); n.dir.ClusterID != "" && n.dir.ClusterID != cluster {
		return nil
	}
	return n.image
}

// withdrawCleanStop sets the node's marker of a clean stop aside, so that the controller does not trust its replicas.
func (n *node) withdrawCleanStop() error {
	present, err := vfs.Exists(n.fs, n.dir.CleanStopPath())
	if present {
		_, err = setaside.Move(n.fs, n.dir.Path, n.dir.CleanStopPath(), "kserve repair withdrew it")
	}
	if err != nil {
		return err
	}
	return n.fs.SyncDir(n.dir.Path) // An earlier run may have ended before its sync.
}

// markLogsChanged replaces the node's marker of a clean stop by one that tells the controller that its logs were
// changed.
func (n *node) markLogsChanged() error {
	if n.dir.CleanStopEpoch() == 0 {
		return n.dir.MarkChanged() // An earlier run may have ended before its sync.
	}
	if err := n.withdrawCleanStop(); err != nil {
		return err
	}
	return n.dir.MarkChanged()
}

// copyAside copies those of the files that exist into one new directory of the set-aside folder, and returns that
// directory.
func (n *node) copyAside(name string, step Step, paths ...string) (string, error) {
	kept, err := setaside.Reserve(n.fs, n.dir.Path, name, "as it was before kserve repair "+step.String())
	if err != nil {
		return "", err
	}
	if err := vfs.MkdirDurable(n.fs, kept); err != nil {
		return "", err
	}
	for _, path := range paths {
		err := vfs.CopyDurable(n.fs, path, 0, filepath.Join(kept, filepath.Base(path)))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return kept, nil
}
