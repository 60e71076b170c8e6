package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

var errRaced = errors.New("another backup has written to the same URL meanwhile: run one at a time")

// Taken is the outcome of a backup. Its JSON form is offered to users.
type Taken struct {
	Summary
	// CopiedBytes is how much of the records had to be stored this time.
	CopiedBytes int64 `json:"copied_bytes"`
}

// job is one run of a backup. Its maps do not change while workers run.
type job struct {
	source   *source
	store    remote.Store
	progress *Progress
	codecs   *record.Codecs
	previous map[topicID]*topic // of the backup that the store held
	stored   map[string]bool    // the chunks that it held, also those of a run that did not finish
	copied   atomic.Int64
}

// Take replaces the backup in the store with one of the cluster as it is now. If it fails, the store
// holds the one or the other.
func Take(ctx context.Context, from Source, store remote.Store, progress *Progress) (Taken, error) {
	j := &job{store: store, progress: progress, codecs: record.NewCodecs()}
	j.source = &source{Source: from, leaders: map[topicID][]kmsg.MetadataResponseTopicPartition{}, deleted: map[topicID]bool{}}
	m, transactions, err := j.describe(ctx)
	if err != nil {
		return Taken{}, err
	}
	old, oldSum, err := loadManifest(ctx, store)
	switch {
	case errors.Is(err, errNoManifest):
	case err != nil:
		return Taken{}, err
	case old.ClusterID != m.ClusterID || old.Founding != m.Founding:
		return Taken{}, fmt.Errorf("the URL holds the backup of another cluster (id %q, taken %s), which this one would erase: choose another URL",
			old.ClusterID, old.Began.Format(time.RFC3339))
	default:
		j.previous = old.topicsByID()
	}
	if j.stored, err = listChunks(ctx, store); err != nil {
		return Taken{}, err
	}
	if err := j.fill(ctx, m, transactions); err != nil {
		return Taken{}, err
	}
	err = j.publish(ctx, m, oldSum)
	return Taken{m.summary(), j.copied.Load()}, err
}

// describe returns a manifest without records, and apart from it the partitions of __transaction_state.
func (j *job) describe(ctx context.Context) (m *manifest, transactions []place, err error) {
	began := time.Now().UTC().Truncate(time.Second)
	export, err := j.source.Export(ctx)
	if err != nil {
		return nil, nil, err
	}
	var cluster *kmsg.MetadataResponse
	if err := j.source.persist(ctx, func(ctx context.Context) (err error) {
		cluster, err = (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(ctx, j.source.Client)
		return err
	}); err != nil {
		return nil, nil, err
	}
	if cluster.ClusterID == nil || *cluster.ClusterID != export.ClusterID {
		return nil, nil, fmt.Errorf("the HTTP API is that of cluster %q, but the brokers belong to another: point --http and --bootstrap-server at the same cluster", export.ClusterID)
	}
	m = &manifest{ClusterID: export.ClusterID, Founding: export.Founding, Began: began, NextProducerID: export.NextProducerID, Metadata: export.Metadata}
	for _, e := range export.Topics {
		t := &topic{Name: e.Name, Configs: e.Configs, ReplicationFactor: e.ReplicationFactor, Compacted: e.Compacted}
		if err := t.ID.UnmarshalText([]byte(e.ID)); err != nil {
			return nil, nil, err
		}
		for _, epoch := range e.LeaderEpochs {
			t.Partitions = append(t.Partitions, partition{LeaderEpoch: record.Epoch(epoch)})
		}
		if t.Name == metadata.TransactionsTopic {
			transactions = placesOf(t)
		} else {
			m.Topics = append(m.Topics, t)
		}
	}
	return m, transactions, nil
}

// fill reads the cluster in the order that the promises rest on: the groups' offsets, then the commits
// that are under way, and only then where the records end.
func (j *job) fill(ctx context.Context, m *manifest, transactions []place) error {
	var groups, records []place
	for _, t := range m.Topics {
		if t.Name == metadata.OffsetsTopic {
			groups = placesOf(t)
		} else {
			records = append(records, placesOf(t)...)
		}
	}
	for _, stage := range []struct {
		doing  string
		places []place
		read   func(context.Context, place, span, *[]byte) error
	}{
		{"reading group offsets", groups, func(ctx context.Context, at place, s span, _ *[]byte) error { return j.readCommits(ctx, at, s) }},
		{"waiting for commits", transactions, func(ctx context.Context, at place, s span, _ *[]byte) error { return j.awaitMarkers(ctx, at, s) }},
		{"copying", records, j.copyPartition},
	} {
		spans, err := j.source.spans(ctx, stage.places)
		if err != nil {
			return err
		}
		if err := j.progress.each(ctx, stage.doing, stage.places, func(ctx context.Context, at place, buffer *[]byte) error {
			return j.source.whileMoving(ctx, at, spans[at], func(s span) error { return stage.read(ctx, at, s, buffer) })
		}); err != nil {
			return err
		}
	}
	m.Topics = slices.DeleteFunc(m.Topics, j.source.isDeleted)
	kept := m.topicsByID()
	for _, at := range groups {
		at.partition().Commits = slices.DeleteFunc(at.partition().Commits, func(c commit) bool { return !c.fits(kept) })
	}
	return nil
}

// publish replaces the manifest that had oldSum, and then deletes the chunks that only it needed.
// A store has no locks, so another run can be noticed only by what it has done so far.
func (j *job) publish(ctx context.Context, m *manifest, oldSum digest) error {
	if err := m.check(); err != nil {
		return fmt.Errorf("what the cluster has sent could not be restored: %w", err)
	}
	unneeded, err := listChunks(ctx, j.store)
	if err != nil {
		return err
	}
	for _, at := range placesOf(m.Topics...) {
		for _, c := range at.partition().Chunks {
			if !unneeded[c.name(at)] {
				return fmt.Errorf("%s has been deleted during the backup: run one backup at a time, and let nothing else delete there", c.name(at))
			}
			delete(unneeded, c.name(at))
		}
	}
	if _, sum, err := loadManifest(ctx, j.store); err != nil && !errors.Is(err, errNoManifest) {
		return err
	} else if sum != oldSum {
		return errRaced
	}
	if err := m.save(ctx, j.store); err != nil {
		return err
	}
	for name := range unneeded {
		if err := j.store.Delete(ctx, name); err != nil {
			return fmt.Errorf("the backup is whole, but chunks that it no longer needs are left for the next one to delete: %w", err)
		}
	}
	return nil
}
