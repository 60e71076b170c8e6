package vfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// sectorSize is the unit that a disk overwrites whole or not at all.
const sectorSize = 512

// PowerLoss leaves the disk as the machine might find it on its next boot. Open handles die and
// locks are freed. A nil r loses everything unsynced; otherwise r alone decides, within what real
// filesystems do:
//
//   - Synced bytes change only where they were overwritten or truncated since.
//   - A file's unsynced changes are all lost, all kept, kept up to some byte, or torn: each
//     truncation and each sector on its own, with zeros or garbage where the file grew without
//     its data.
//   - Each directory keeps a prefix of its unsynced changes, independently of other directories
//     and of the files' data. A rename is kept or lost whole.
func (m *Mem) PowerLoss(r *rand.Rand) {
	m.mu.Lock()
	defer m.mu.Unlock()
	dirs := m.root.reachable(nil, map[*directory]bool{})
	for _, d := range dirs {
		if r == nil || len(d.pending) == 0 {
			continue
		}
		if kept := r.IntN(len(d.pending) + 1); kept > 0 {
			d.pending[kept-1].persist()
		}
	}
	m.boot++
	m.handles = 0
	m.used = m.root.reboot(r)
}

// reachable appends, in a repeatable order, d and every directory that may end up below it.
func (d *directory) reachable(dirs []*directory, seen map[*directory]bool) []*directory {
	if d == nil || seen[d] {
		return dirs
	}
	seen[d] = true
	dirs = append(dirs, d)
	for _, name := range sortedNames(d.durable) {
		dirs = d.durable[name].reachable(dirs, seen)
	}
	for _, mv := range d.pending {
		dirs = mv.node.reachable(dirs, seen)
	}
	return dirs
}

// reboot forgets what is not durable in and below n, and returns the size of what is left.
func (n *inode) reboot(r *rand.Rand) (used int64) {
	if n.directory == nil {
		disk := n.disk
		if r != nil && len(n.changes) > 0 {
			disk = applySurviving(r, disk, n.changes)
		}
		*n.contents = contents{cache: append(n.cache[:0], disk...), disk: disk, refs: 1}
		return int64(len(disk))
	}
	n.entries, n.pending = maps.Clone(n.durable), nil
	for _, name := range sortedNames(n.entries) {
		used += n.entries[name].reboot(r)
	}
	return used
}

// applySurviving applies to a file a random choice of its unsynced changes, as the ones that reached the disk.
func applySurviving(r *rand.Rand, file []byte, changes []change) []byte {
	switch r.IntN(4) {
	case 0:
		return file
	case 1:
		changes = prefix(r, changes, int64(len(file)))
	case 2:
		return applyTorn(r, file, changes)
	}
	for _, c := range changes {
		file = c.apply(file)
	}
	return file
}

// prefix returns the changes up to a random point. That point may be any byte of an append, but within an overwrite of
// synced bytes it is the start of a sector.
func prefix(r *rand.Rand, changes []change, synced int64) []change {
	kept := slices.Clone(changes[:1+r.IntN(len(changes))])
	if last := &kept[len(kept)-1]; len(last.data) > 0 {
		start := last.start()
		last.end = start + r.Int64N(int64(len(last.data))+1)
		if last.end < min(synced, start+int64(len(last.data))) {
			last.end = max(start, last.end-last.end%sectorSize)
		}
		last.data = last.data[:last.end-start]
	}
	return kept
}

func applyTorn(r *rand.Rand, file []byte, changes []change) []byte {
	odds := 2 << r.IntN(4) // One sector in this many is lost: between a half and a sixteenth of them.
	for _, c := range changes {
		if len(c.data) == 0 {
			if r.IntN(2) == 0 {
				file = c.apply(file)
			}
			continue
		}
		for at, data := c.start(), c.data; len(data) > 0; {
			n := min(int64(len(data)), sectorSize-at%sectorSize)
			sector := change{end: at + n, data: data[:n]}
			if r.IntN(odds) == 0 {
				file = skipSector(r, file, sector)
			} else {
				file = sector.apply(file)
			}
			at, data = at+n, data[n:]
		}
	}
	return file
}

// skipSector leaves out a sector's data. The file may still have grown to cover it, with zeros or garbage.
func skipSector(r *rand.Rand, file []byte, sector change) []byte {
	fresh := max(int64(len(file)), sector.start())
	outcome := r.IntN(3)
	if outcome == 0 {
		return file
	}
	file = change{end: sector.end}.apply(file)
	if outcome == 1 {
		for i := fresh; i < sector.end; i++ {
			file[i] = byte(r.Uint32())
		}
	}
	return file
}
