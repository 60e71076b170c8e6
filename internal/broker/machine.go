package broker

import (
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/internal/datadir"
)

// machine is the metadata store as the quorum drives it. It gives the data directory the cluster's
// format, so that an older release refuses the directory at once.
type machine struct {
	*metadata.Store
	dir *datadir.Dir
}

func (m machine) Apply(index uint64, data []byte) error {
	defer m.raiseFormat()
	return m.Store.Apply(index, data)
}

func (m machine) Restore(index uint64, data []byte) error {
	defer m.raiseFormat()
	return m.Store.Restore(index, data)
}

// raiseFormat leaves a failure to the next entry. Until then, an older release stops at the record that
// raised the format, which it meets before it touches a log.
func (m machine) raiseFormat() { _ = m.dir.RaiseFormat(int(m.Image().Format())) }

// directory describes the node's data directory. The metadata log's folder stands for it, because that is
// made once and never replaced. Its birth is unknown until it has been made.
func (n *Node) directory() metadata.Directory {
	birth, _ := n.opts.FS.Birth(n.opts.Dir.QuorumPath())
	return metadata.Directory{Node: n.opts.Config.ID, ID: n.opts.Dir.ID(), Birth: birth}
}

// copiedWithoutStore reports whether the data directory is a copy, and the tier's store is not known to be one too.
func copiedWithoutStore(o Options) bool {
	if o.Store == nil || !o.Dir.Copied() {
		return false
	}
	store, err := config.ParseLocation(o.Config.Tier.Store.URL)
	return err != nil || store.Dir == "" || !o.FS.Backdated(store.Dir)
}
