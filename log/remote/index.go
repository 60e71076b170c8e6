package remote

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"sort"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// blockBytes is the most that a block holds, unless it is one batch. It equals what consumers take from a partition in
	// one fetch by default. A fetch then uses up a whole block, so a cache that many partitions share seldom loads one twice.
	blockBytes = 1 << 20
	// indexFormat is the first byte of an index.
	indexFormat = 1

	noTime = math.MinInt64
)

var errDamaged = errors.New("its size or its checksum is wrong")

func checksum(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data)
}

// block is a run of whole batches, which begins where the one before it ends.
type block struct {
	end     record.Offset
	endPos  int64
	maxTime int64
	sum     uint32
}

func (b *block) Fields(c *wire.Codec) {
	wire.Int(c, &b.end)
	wire.Int(c, &b.endPos)
	wire.Int(c, &b.maxTime)
	wire.Int(c, &b.sum)
}

// index says where a segment's batches lie, and which of them were aborted.
type index struct {
	blocks []block
	aborts log.Aborts
}

func (ix *index) Fields(c *wire.Codec) {
	wire.Structs(c, &ix.blocks)
	ix.aborts.Fields(c)
}

// add appends the next batch to the last block, or begins a new block with it.
func (ix *index) add(b record.Batch) {
	n := len(ix.blocks)
	if n == 0 || ix.size(n-1)+int64(len(b)) > blockBytes {
		ix.blocks, n = append(ix.blocks, block{endPos: ix.pos(n), maxTime: noTime}), n+1
	}
	last := &ix.blocks[n-1]
	last.end, last.endPos, last.sum = b.NextOffset(), last.endPos+int64(len(b)), checksum(last.sum, b)
	if b.Count() > 0 {
		last.maxTime = max(last.maxTime, b.MaxTimestamp())
	}
}

// pos returns the byte position at which block n begins.
func (ix *index) pos(n int) int64 {
	if n == 0 {
		return 0
	}
	return ix.blocks[n-1].endPos
}

func (ix *index) size(n int) int64 { return ix.blocks[n].endPos - ix.pos(n) }

// find returns the first block that ends above an offset.
func (ix *index) find(o record.Offset) int {
	return sort.Search(len(ix.blocks), func(i int) bool { return ix.blocks[i].end > o })
}

// weight estimates the bytes of memory that the index takes.
func (ix *index) weight() int64 { return 32 * int64(len(ix.blocks)+len(ix.aborts)) }

func (ix *index) encode() []byte {
	data := wire.Append([]byte{indexFormat}, ix)
	return binary.BigEndian.AppendUint32(data, checksum(0, data))
}

func parseIndex(data []byte) (*index, error) {
	n := len(data) - crc32.Size
	if n < 1 || checksum(0, data[:n]) != binary.BigEndian.Uint32(data[n:]) {
		return nil, errDamaged
	}
	if data[0] != indexFormat {
		return nil, fmt.Errorf("its format %d is that of a newer kserve: upgrade this node", data[0])
	}
	ix := new(index)
	return ix, wire.Decode(data[1:n], ix)
}

// describes reports whether the index has the segment's size and end offset.
func (ix *index) describes(seg *Segment) bool {
	n := len(ix.blocks)
	return n > 0 && ix.pos(n) == seg.Size && ix.blocks[n-1].end == seg.End
}
