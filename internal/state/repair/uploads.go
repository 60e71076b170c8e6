package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

// uploads lists the segments that an object store has of a cluster's topics.
type uploads struct {
	store objstore.Store
	// cluster is the tier's id, or zero if neither the metadata nor the store has one.
	cluster metadata.UUID
	// objects counts the objects of each upload.
	objects map[metadata.PartitionID]map[remote.Key]int
}

func listUploads(ctx context.Context, store objstore.Store, image *metadata.Image) (*uploads, error) {
	u := &uploads{store: store, cluster: image.Counters.TierID, objects: map[metadata.PartitionID]map[remote.Key]int{}}
	prefix, empty := "", true
	if u.cluster != (metadata.UUID{}) {
		prefix = remote.Partition{Cluster: u.cluster}.ClusterPrefix()
	}
	err := store.List(ctx, prefix, func(name string) error {
		empty = false
		of, key, ours := remote.ParseName(name)
		id := metadata.PartitionID{Topic: of.Topic, Index: of.Index}
		if !ours || strings.HasSuffix(name, objstore.PartSuffix) || image.Partition(id) == nil {
			return nil
		}
		u.cluster = cmp.Or(u.cluster, of.Cluster)
		if u.cluster != of.Cluster {
			return fmt.Errorf("both %x/ and %x/ hold topic %s: give a store that has only this cluster's",
				u.cluster[:], of.Cluster[:], image.Topic(id.Topic).Name)
		}
		if u.objects[id] == nil {
			u.objects[id] = map[remote.Key]int{}
		}
		u.objects[id][key]++
		return nil
	})
	if err == nil && empty && image.TieredSegments() > 0 {
		err = errors.New("it has nothing of this cluster: correct remote.log.storage.url")
	}
	if err != nil {
		return nil, fmt.Errorf("listing the tier's store: %w", err)
	}
	return u, nil
}

// complete returns the uploads of a partition that have all their objects. An incomplete upload was never committed.
func (u *uploads) complete(id metadata.PartitionID) (keys []remote.Key) {
	for key, count := range u.objects[id] {
		if count == remote.ObjectsPerSegment {
			keys = append(keys, key)
		}
	}
	return keys
}

// committedUploads returns the uploads that were committed, from the earliest one up to an offset. A leader uploads
// only where the tier ends. So if several uploads begin at one offset, only that of the latest leader can have been
// committed.
func committedUploads(keys []remote.Key, to record.Offset) (committed []remote.Key, _ error) {
	slices.SortFunc(keys, func(a, b remote.Key) int {
		return cmp.Or(cmp.Compare(a.Base, b.Base), cmp.Compare(b.Uploader, a.Uploader), cmp.Compare(b.Owner, a.Owner))
	})
	end := keys[0].Base
	for _, k := range keys {
		if k.Base == end && end < to {
			committed, end = append(committed, k), k.End
		} else if last := committed[len(committed)-1]; k.Base < end && mayConflict(k.Owner, last.Owner) {
			return nil, fmt.Errorf("the owners %d and %d have both uploaded offset %d: move the other cluster's objects out of the store",
				k.Owner, last.Owner, k.Base)
		}
	}
	if end < to {
		return nil, errMissingSegment(end)
	}
	return committed, nil
}

// mayConflict reports whether two owners may have different records at one offset. Uploads of format 1 have no owner,
// and conflict with none, because they are older than every owner.
func mayConflict(a, b remote.Owner) bool { return a != b && a != remote.NoOwner && b != remote.NoOwner }

func errMissingSegment(at record.Offset) error {
	return fmt.Errorf("the store has no whole segment that begins at offset %d: put it back, or move the earlier ones out of the store", at)
}
