package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"regexp"
	"slices"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// chunkBytes is the usual size of a chunk. It is large enough that the cost of a request to S3 is small beside that
	// of its bytes.
	chunkBytes = 8 << 20
	// maxChunkBytes allows for a chunk of one huge batch. The client accepts no larger response.
	maxChunkBytes = 100 << 20
	chunkPrefix   = "chunks/"
)

var errMissing = errors.New("is missing: put it back, or run kserve backup again while the cluster runs")

// chunk is an object of whole batches of one partition, in order, as a broker stores them.
type chunk struct {
	Base   record.Offset `json:"base"`
	Next   record.Offset `json:"next"`
	Size   int           `json:"size"`
	SHA256 digest        `json:"sha256"`
	// Tail is the batchChecksum of the last batch. A later backup uses it to check that the log still has that batch.
	Tail uint32 `json:"tail"`
	// Run is the run that stored the chunk, and Records counts its records without markers. Format 1 has neither.
	Run     run    `json:"run,omitempty"`
	Records *int64 `json:"records,omitempty"`
}

// recordsFrom counts the records from start on. Where the exact number is not known, it counts one record for each
// offset.
func (c chunk) recordsFrom(start record.Offset) int64 {
	offsets := int64(c.Next - max(c.Base, start))
	if c.Records == nil {
		return offsets
	}
	return min(*c.Records, offsets)
}

func recordsIn(b record.Batch) int64 {
	if b.Control() {
		return 0
	}
	return int64(b.Count())
}

// batchChecksum also covers what a batch's own CRC leaves out: its offset and its leader epoch.
func batchChecksum(b record.Batch) uint32 { return crc32.ChecksumIEEE(b) }

// name returns the chunk's object name. It is built from numbers only, so a manifest cannot name a path outside the
// store.
func (c chunk) name(at partitionRef) string { return c.contentName(at) + c.Run.chunkSuffix() }

// contentName is the part of the object name that depends only on the chunk's partition and content.
func (c chunk) contentName(at partitionRef) string {
	return fmt.Sprintf("%s%x/%d/%020d-%x", chunkPrefix, at.topic.ID[:], at.index, c.Base, c.SHA256[:])
}

func (r run) chunkSuffix() string {
	if r == "" {
		return ".log"
	}
	return "-" + string(r) + ".log"
}

// listChunks returns the object names that have the form of a chunk's, each with the run in that name.
func listChunks(ctx context.Context, store objstore.Store) (map[string]run, error) {
	ours := regexp.MustCompile(`^` + chunkPrefix + `[0-9a-f]{32}/\d+/\d{20}-[0-9a-f]{64}(?:-(` + runPattern + `))?\.log(?:` +
		regexp.QuoteMeta(objstore.PartSuffix) + `)?$`)
	names := map[string]run{}
	return names, store.List(ctx, chunkPrefix, func(name string) error {
		if match := ours.FindStringSubmatch(name); match != nil {
			names[name] = run(match[1])
		}
		return nil
	})
}

// checkStored fails unless the store lists every chunk of the manifest.
func (m *manifest) checkStored(ctx context.Context, store objstore.Store) error {
	stored, err := listChunks(ctx, store)
	if err != nil {
		return err
	}
	for _, at := range partitionsOf(m.Topics...) {
		for _, c := range at.partition().Chunks {
			if _, found := stored[c.name(at)]; !found {
				return fmt.Errorf("%s has been deleted during the backup: let nothing else delete there, and run the command again",
					c.name(at))
			}
		}
	}
	return nil
}

// read returns the chunk's checked bytes, in buffer if they fit.
func (c chunk) read(ctx context.Context, store objstore.Store, at partitionRef, buffer []byte) ([]byte, error) {
	name := c.name(at)
	described := fmt.Sprintf("%s (%s, offsets %d to %d)", name, at, c.Base, c.Next-1)
	body, err := store.Get(ctx, name, 0, objstore.ToEnd)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s %w", described, errMissing)
	} else if err != nil {
		return nil, err
	}
	defer body.Close()
	// io.ReadFull would make a short object look like a broken connection. One more byte shows if the object is too long.
	data := bytes.NewBuffer(slices.Grow(buffer[:0], c.Size+1+bytes.MinRead))
	_, err = data.ReadFrom(io.LimitReader(body, int64(c.Size)+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", described, err)
	case data.Len() != c.Size:
		return nil, damaged(described, fmt.Errorf("it does not have its %d bytes", c.Size))
	case digestOf(data.Bytes()) != c.SHA256:
		return nil, damaged(described, errChecksum)
	}
	return data.Bytes(), nil
}

// digest is a SHA-256, spelled in hex.
type digest [sha256.Size]byte

func digestOf(data []byte) digest { return sha256.Sum256(data) }

func (d digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

func (d *digest) UnmarshalText(text []byte) error {
	raw, err := hex.AppendDecode(nil, text)
	if err != nil || len(raw) != len(d) {
		return fmt.Errorf("%.80q is no SHA-256", text)
	}
	*d = digest(raw)
	return nil
}
