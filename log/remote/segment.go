package remote

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	logSuffix       = ".log"
	indexSuffix     = ".index"
	producersSuffix = ".producers"
)

// Partition names a partition within a store, which several clusters may share.
type Partition struct {
	Cluster, Topic [16]byte
	Index          int32
}

// ClusterPrefix begins the names of all that a cluster stores.
func (p Partition) ClusterPrefix() string { return hex.EncodeToString(p.Cluster[:]) + "/" }

// TopicPrefix begins the names of a topic's objects.
func (p Partition) TopicPrefix() string { return fmt.Sprintf("%x/%x/", p.Cluster, p.Topic) }

// Prefix begins the names of a partition's objects.
func (p Partition) Prefix() string { return fmt.Sprintf("%x/%x/%d/", p.Cluster, p.Topic, p.Index) }

// Key tells one upload of a partition from all others. Two attempts with one key store the same records.
type Key struct {
	// Base is the first offset, which may lie inside the first batch. End follows the last.
	Base, End record.Offset
	// Uploader is the epoch of the leader that uploaded it.
	Uploader record.Epoch
	// Since is an index of the metadata log at which the partition existed.
	Since uint64
	// Owner owned the cluster's prefix at the time of the upload.
	Owner Owner
}

// ObjectsPerSegment is how many objects a whole upload has.
const ObjectsPerSegment = 3

const (
	keyFormat = "%020d-%020d-%d-%d"
	// ownerDigits is the width of the owner. The owner follows Since directly, so that a name has the same parts in every
	// format. A broker of format 1 cannot read so long a number, and leaves the object alone.
	ownerDigits = 20
)

func (p Partition) object(k Key, suffix string) string {
	name := p.Prefix() + fmt.Sprintf(keyFormat, k.Base, k.End, k.Uploader, k.Since)
	if k.Owner == NoOwner {
		return name + suffix
	}
	return fmt.Sprintf("%s%0*d%s", name, ownerDigits, k.Owner, suffix)
}

// Objects returns the names of an upload's objects: its batches, its index and its producer state.
func (p Partition) Objects(k Key) []string {
	return []string{p.object(k, logSuffix), p.object(k, indexSuffix), p.object(k, producersSuffix)}
}

// ParseName returns the upload that an object belongs to. ok is false for a name that this package does not write.
func ParseName(name string) (p Partition, k Key, ok bool) {
	var (
		cluster, topic []byte
		rest           string
	)
	name = strings.TrimSuffix(name, objstore.PartSuffix)
	_, err := fmt.Sscanf(name, "%x/%x/%d/%d-%d-%d-%s", &cluster, &topic, &p.Index, &k.Base, &k.End, &k.Uploader, &rest)
	// Parse errors can be ignored below: they yield a key whose objects have other names, so the last check fails.
	since, _, _ := strings.Cut(rest, ".")
	if split := len(since) - ownerDigits; split > 0 {
		owner, _ := strconv.ParseUint(since[split:], 10, 64)
		since, k.Owner = since[:split], Owner(owner)
	}
	k.Since, _ = strconv.ParseUint(since, 10, 64)
	copy(p.Cluster[:], cluster)
	copy(p.Topic[:], topic)
	return p, k, err == nil && slices.Contains(p.Objects(k), name)
}

// Segment describes an upload. It is immutable.
type Segment struct {
	Key
	Size int64
	// MaxTime is the greatest timestamp in the segment, and Newest the time from which its age counts.
	MaxTime, Newest int64
	// Epochs are the leader epochs in force from Base on. There is at least one.
	Epochs []log.EpochEntry
}

// Fields implements [wire.Struct].
func (s *Segment) Fields(c *wire.Codec) {
	wire.Int(c, &s.Base)
	wire.Int(c, &s.End)
	wire.Int(c, &s.Uploader)
	wire.Int(c, &s.Since)
	wire.Int(c, &s.Size)
	wire.Int(c, &s.MaxTime)
	wire.Int(c, &s.Newest)
	wire.Structs(c, &s.Epochs)
	wire.Int(c, &s.Owner)
}

// LastEpoch returns the epoch of the last batch.
func (s *Segment) LastEpoch() log.EpochEntry { return s.Epochs[len(s.Epochs)-1] }

// EpochAt returns the epoch in force at an offset in the segment.
func (s *Segment) EpochAt(o record.Offset) record.Epoch { return s.EpochStartAt(o).Epoch }

// EpochStartAt returns the epoch in force at an offset in the segment, and where it starts.
func (s *Segment) EpochStartAt(o record.Offset) log.EpochEntry {
	i := len(s.Epochs) - 1
	for i > 0 && s.Epochs[i].Offset > o {
		i--
	}
	return s.Epochs[i]
}

// NearsEnd guesses whether a reader at an offset has less than a run of blocks left.
func (s *Segment) NearsEnd(o record.Offset) bool {
	return float64(s.End-o)/float64(s.End-s.Base)*float64(s.Size) < runBlocks*blockBytes
}
