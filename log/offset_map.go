package log

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"hash"

	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	keySlotBytes = 24
	// minKeySlots lets compaction advance whatever log.cleaner.dedupe.buffer.size says.
	minKeySlots = 8
	// firstKeySlots is roughly the initial size of the table, which then takes 24 KiB.
	firstKeySlots = 1 << 10
)

// digest stands for a key. Two keys with one digest would lose a record, so it is 128 bits of SHA-256
// over a secret and the key: a producer can neither find a collision nor crowd one slot.
type digest [16]byte

type keySlot struct {
	digest digest
	next   record.Offset // after the key's latest record; 0 in a free slot
}

// offsetMap holds the latest offset of each key, in a table with linear probing that doubles as needed.
type offsetMap struct {
	slots    []keySlot
	used     int
	maxSlots int
	halvings int // len(slots) is maxSlots>>halvings

	hash   hash.Hash
	secret [16]byte
	sum    [sha256.Size]byte
}

// newOffsetMap returns a map that stays within a memory budget, even while it grows and holds both the old and the new
// table.
func newOffsetMap(budgetBytes int64) *offsetMap {
	m := &offsetMap{maxSlots: int(max(budgetBytes/keySlotBytes*2/3, minKeySlots)), hash: sha256.New()}
	for m.maxSlots>>m.halvings > firstKeySlots {
		m.halvings++
	}
	m.slots = make([]keySlot, m.maxSlots>>m.halvings)
	rand.Read(m.secret[:])
	return m
}

func (m *offsetMap) clear() {
	clear(m.slots)
	m.used = 0
}

// put records a key's latest offset. It reports false, and changes nothing, if the map is full.
func (m *offsetMap) put(key []byte, o record.Offset) bool {
	d := m.digestOf(key)
	slot := m.find(d)
	if slot.next == 0 {
		if m.used >= len(m.slots)*7/8 {
			if m.halvings == 0 {
				return false
			}
			m.grow()
			slot = m.find(d)
		}
		m.used++
	}
	*slot = keySlot{d, o + 1}
	return true
}

// superseded reports whether the key has a record after o.
func (m *offsetMap) superseded(key []byte, o record.Offset) bool {
	return m.used > 0 && m.find(m.digestOf(key)).next > o+1
}

func (m *offsetMap) digestOf(key []byte) digest {
	m.hash.Reset()
	m.hash.Write(m.secret[:])
	m.hash.Write(key)
	return digest(m.hash.Sum(m.sum[:0]))
}

// find returns the digest's slot, or the free one where it belongs.
func (m *offsetMap) find(d digest) *keySlot {
	for i := int(binary.BigEndian.Uint64(d[:]) % uint64(len(m.slots))); ; i++ {
		if i == len(m.slots) {
			i = 0
		}
		if slot := &m.slots[i]; slot.next == 0 || slot.digest == d {
			return slot
		}
	}
}

func (m *offsetMap) grow() {
	old := m.slots
	m.halvings--
	m.slots = make([]keySlot, m.maxSlots>>m.halvings)
	for _, slot := range old {
		if slot.next != 0 {
			*m.find(slot.digest) = slot
		}
	}
}
