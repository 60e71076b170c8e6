package metadata

import (
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
)

// LineageSet records the cluster's lineage and its nodes' data directories. A copy of a directory has the same id but
// another birth, so a cluster can tell that it has been copied.
type LineageSet struct {
	// ID is the lineage. A controller chooses a new random one when it finds that the voters run on copies.
	ID UUID
	// Directories has each node's directory as it was last seen, in the order of the node ids.
	Directories []Directory
}

// Directory is one physical data directory of a node.
type Directory struct {
	Node ids.Node
	ID   UUID
	// Birth comes from the creation time or inode that the file system gave the directory, so a copy has another. It
	// is 0 if unknown.
	Birth uint64
}

func (*LineageSet) kind() kind { return kindLineage }

// Fields implements [wire.Struct].
func (r *LineageSet) Fields(c *wire.Codec) {
	wire.UUID(c, &r.ID)
	wire.Structs(c, &r.Directories)
}

// Fields implements [wire.Struct].
func (d *Directory) Fields(c *wire.Codec) {
	wire.Int(c, &d.Node)
	wire.UUID(c, &d.ID)
	wire.Int(c, &d.Birth)
}

func (r *LineageSet) apply(d *Draft) error {
	d.lineage = *r
	return nil
}

// Lineage returns an id that a cluster keeps across restarts, and that a copy of it does not keep. It
// is zero below [Format2].
func (im *Image) Lineage() UUID { return im.lineage.ID }

// Directories returns the directories that the cluster is known to live on.
func (im *Image) Directories() []Directory { return im.lineage.Directories }

// IsOriginal reports whether the directory is one that the cluster is known to live on.
func (im *Image) IsOriginal(dir Directory) bool { return slices.Contains(im.lineage.Directories, dir) }

// IsCopy reports whether the directory is known to be a copy of one that the cluster lives on.
func (im *Image) IsCopy(dir Directory) bool {
	return dir.Birth != 0 && slices.ContainsFunc(im.lineage.Directories, func(known Directory) bool {
		return known.ID == dir.ID && known.Birth != dir.Birth
	})
}
