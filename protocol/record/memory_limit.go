package record

import (
	"encoding/binary"
	"runtime"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
)

// laneBytes is how much of the memory limit it takes to allow one more batch to be decompressed at a time. A decoder may
// take a sixth of it.
const laneBytes = 64 << 20

// NewCodecsWithin is [NewCodecs] for a process with a memory limit of that many bytes.
func NewCodecsWithin(memory int64) *Codecs {
	quick := min(max(memory/laneBytes, 1), int64(runtime.GOMAXPROCS(0)))
	return &Codecs{lanes: newLanes(int(quick)), maxUnstreamable: int(min(max(memory/16, 2<<20), maxExpandedBytes))}
}

// limitLevel lowers a level of zstd whose encoder, at up to 40 MiB, would take too much of the memory.
func (c *Codecs) limitLevel(to Compression) Compression {
	const plenty = 32 << 20 // of maxUnstreamable
	if to.Codec == Zstd && c.maxUnstreamable > 0 && c.maxUnstreamable < plenty && to.effort() > (Compression{Codec: Zstd}).effort() {
		to.Level = 0
	}
	return to
}

// checkUnstreamable refuses a produced batch with a snappy block that is too large to hold, and lowers the limit on its
// records if compaction will have to hold each of them.
func (c *Codecs) checkUnstreamable(b Batch, r *Rules) error {
	if c.maxUnstreamable == 0 {
		return nil
	}
	if r.RequireKeys {
		r.MaxDecompressedBytes = min(r.MaxDecompressedBytes, c.maxUnstreamable)
	}
	if b.Codec() != Snappy {
		return nil
	}
	if size := largestSnappyBlock(b[HeaderSize:]); size > c.maxUnstreamable {
		return errcode.New(kerr.MessageTooLarge, "a snappy block decompresses to %d bytes, above the %d that the broker's memory "+
			"limit allows: send smaller batches, or raise that limit", size, c.maxUnstreamable)
	}
	return nil
}

// largestSnappyBlock returns the greatest size that a block announces.
func largestSnappyBlock(src []byte) (largest int) {
	if !hasXerialHeader(src) {
		return rawSnappyBytes(src)
	}
	for len(src) >= 4 {
		if hasXerialHeader(src) {
			src = src[len(xerialHeader):]
			continue
		}
		end := 4 + int(min(int64(binary.BigEndian.Uint32(src)), int64(len(src)-4)))
		largest = max(largest, rawSnappyBytes(src[4:end]))
		src = src[end:]
	}
	return largest
}
