package controller

import (
	"cmp"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
)

// beginTerm emits a term's first records, from format 2 on. It gives the term a random id, so that later marks differ
// from those of any copy of the cluster. It also starts a new lineage if the voters run on copies.
func (d *decision) beginTerm() {
	hasPast := d.Mark().Term != metadata.UUID{} || d.Counters.NextProducerID > 0
	d.emit(&metadata.TermBegun{ID: metadata.NewUUID()})
	if hasPast {
		d.skipProducerIDs()
	}
	switch {
	case d.Lineage() == metadata.UUID{}:
		d.emit(&metadata.LineageSet{ID: metadata.NewUUID()})
	case electedByCopies(&d.Image, d.quorum):
		d.info("the voters run on copies of their data directories, so this cluster is a copy: " +
			"it leaves the original's tier and backups alone until it is told to take them over")
		d.emit(&metadata.LineageSet{ID: metadata.NewUUID()})
		d.forgetControllerAddrs()
		// The registered addresses may be the original's. No client is sent to one until its broker is heard from.
		for _, b := range d.Brokers() {
			if b.IsActive() {
				d.setState(b, metadata.Starting)
			}
		}
	}
	// The tier has no owner after an upgrade from format 1, or after a repair that restored metadata older than the
	// tier.
	d.ensureTierOwner()
}

// electedByCopies reports whether, of the voters that this controller has heard from, at least one runs on a copy and
// none on an original. Moving one voter's directory does not count, because its majority includes an original.
func electedByCopies(image *metadata.Image, q quorum.Description) (copies bool) {
	for _, m := range q.Members {
		dir := nodeOf(m.Peer).directory
		if m.Voter && image.IsOriginal(dir) {
			return false
		}
		copies = copies || m.Voter && image.IsCopy(dir)
	}
	return copies
}

// recordDirectories records the directories that the linked nodes run on, and drops those of nodes that have left.
func (d *decision) recordDirectories() {
	nodes := d.supportByNode()
	dirs := slices.DeleteFunc(slices.Clone(d.Directories()), func(dir metadata.Directory) bool {
		_, belongs := nodes[dir.Node]
		return !belongs
	})
	for _, peer := range d.quorum.Linked {
		if dir := nodeOf(peer).directory; dir.Birth != 0 {
			dirs = slices.DeleteFunc(dirs, func(old metadata.Directory) bool { return old.Node == dir.Node })
			dirs = append(dirs, dir)
		}
	}
	slices.SortFunc(dirs, func(a, b metadata.Directory) int { return cmp.Compare(a.Node, b.Node) })
	if !slices.Equal(dirs, d.Directories()) {
		d.emit(&metadata.LineageSet{ID: d.Lineage(), Directories: dirs})
	}
}
