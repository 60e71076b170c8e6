package broker

import (
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/tier"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

// stateMachine is the metadata store as the quorum drives it. It gives the data directory the cluster's
// format, so that an older release refuses the directory at once.
type stateMachine struct {
	*metadata.Store
	dir *datadir.Dir
}

func (m stateMachine) Apply(index uint64, data []byte) error {
	defer m.raiseFormat()
	return m.Store.Apply(index, data)
}

func (m stateMachine) Restore(index uint64, data []byte) error {
	defer m.raiseFormat()
	return m.Store.Restore(index, data)
}

// raiseFormat ignores a failure, because the next entry tries again. Until then,
// an older release stops at the record that raised the format, which it meets before it touches a log.
func (m stateMachine) raiseFormat() { _ = m.dir.RaiseFormat(int(m.Image().Format())) }

// directory describes the node's data directory. The metadata log's folder stands for it, because that is
// made once and never replaced. Its birth time is unknown until it has been made.
func (n *Node) directory() metadata.Directory {
	birth, _ := n.opts.FS.Birth(n.opts.Dir.QuorumPath())
	return metadata.Directory{Node: n.opts.Config.ID, ID: n.opts.Dir.ID(), Birth: birth}
}

// signOfCopy returns what shows the data directory to be a copy, unless the tier's store is known to be one too.
func signOfCopy(o Options) tier.CopySign {
	if o.Store == nil {
		return tier.NoSign
	}
	var store vfs.Times
	if root, ok := objstore.DirOf(o.Config.Tier.Store.URL); ok {
		store = o.FS.Times(root)
	}
	switch dir := o.Dir.Times(); {
	case store.Backdated():
		return tier.NoSign
	case dir.Backdated():
		return tier.Backdated
	case o.Dir.WrittenInOneGo() && store.Made.Before(dir.Made): // A store that is newer than the copy is not the original's.
		return tier.WrittenInOneGo
	}
	return tier.NoSign
}

func (n *Node) saveClusterID(id string) error {
	if err := n.opts.Dir.SetClusterID(id); err != nil {
		return err
	}
	n.writeMetaProperties()
	return nil
}

// writeMetaProperties lets Kafka's own tool add a controller of a dynamic quorum. The node itself does not need the file.
func (n *Node) writeMetaProperties() {
	if cfg := n.opts.Config; cfg.QuorumAddr == "" || len(cfg.QuorumBootstrap) == 0 {
		return
	}
	if err := n.opts.Dir.WriteMetaProperties(); err != nil {
		n.opts.Logger.Warn("Kafka's kafka-metadata-quorum cannot add this controller until it has been restarted", "cause", err)
	}
}
