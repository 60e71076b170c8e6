package vfs

import (
	"maps"
	"slices"
)

// Clone returns a second disk with everything that is readable on this one now, like a snapshot of a volume. Unlike a
// copy of the files, it keeps the result of Birth for each directory.
func (m *Mem) Clone() *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	second := &Mem{capacity: m.capacity, windows: m.windows}
	second.root = second.clone(m.root)
	return second
}

func (m *Mem) clone(n *inode) *inode {
	if n.directory == nil {
		m.used += int64(len(n.cache))
		return &inode{contents: &contents{cache: slices.Clone(n.cache), disk: slices.Clone(n.cache), refs: 1}}
	}
	entries := make(map[string]*inode, len(n.entries))
	for name, entry := range n.entries {
		entries[name] = m.clone(entry)
	}
	return &inode{directory: &directory{entries: entries, durable: maps.Clone(entries), birth: n.birth}}
}
