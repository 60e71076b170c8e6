package backup

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	formatVersion = 2
	// maxManifestBytes is enough to list about five million chunks.
	maxManifestBytes = 1 << 30
)

// envelope is the stored form of a manifest. The checksum covers the bytes of Backup exactly as they are stored. From
// format 2 on, the object rootName is an envelope with only the format.
type envelope struct {
	Format int             `json:"format"`
	SHA256 digest          `json:"sha256,omitzero"`
	Backup json.RawMessage `json:"backup,omitempty"`
}

type manifest struct {
	ClusterID      string           `json:"cluster_id"`
	Founding       string           `json:"founding"`
	History        inspect.Point    `json:"history"`
	Began          time.Time        `json:"began"`
	NextProducerID int64            `json:"next_producer_id"`
	Metadata       []byte           `json:"metadata"` // as from [metadata.Image.Portable]
	TopicDefaults  config.Overrides `json:"topic_defaults,omitempty"`
	Topics         []*topic         `json:"topics"`
	// Spared lists the earlier generations that no prune may delete. See [spared].
	Spared []int `json:"spared,omitempty"`

	generation int
}

type topic struct {
	Name              string           `json:"name"`
	ID                topicID          `json:"id"`
	Configs           config.Overrides `json:"configs,omitempty"`
	ReplicationFactor int              `json:"replication_factor"`
	Compacted         bool             `json:"compacted,omitempty"`
	Partitions        []partition      `json:"partitions"`
}

// holdsOffsets reports whether a backup stores the groups' progress in place of the topic's records.
func (t *topic) holdsOffsets() bool {
	return metadata.TopicPolicy(t.Name).Backup == metadata.BackupExtractsOffsets
}

// has reports whether a topic, which may be nil, has a partition.
func (t *topic) has(index int32) bool {
	return t != nil && index >= 0 && int(index) < len(t.Partitions)
}

// partition holds the offsets from Start up to the end of its last chunk. The first chunk may begin earlier.
type partition struct {
	LeaderEpoch record.Epoch  `json:"leader_epoch"`
	Start       record.Offset `json:"start"`
	Chunks      []chunk       `json:"chunks,omitempty"`
	// Commits take the place of chunks in a partition of __consumer_offsets.
	Commits []commit `json:"commits,omitempty"`
	// Shares take the place of chunks in a partition of __share_group_state.
	Shares []shareState `json:"shares,omitempty"`
	// ReadTo is the offset up to which the commits or shares were read.
	ReadTo record.Offset `json:"read_to,omitempty"`
	Lost   []Gap         `json:"lost,omitempty"`
	// LostBelow is the offset at which the log began after it last lost its first segments, or 0.
	LostBelow record.Offset `json:"lost_below,omitempty"`
}

func (p *partition) end() record.Offset {
	if len(p.Chunks) == 0 {
		return p.Start
	}
	return p.Chunks[len(p.Chunks)-1].Next
}

// commit is a group's committed offset. The group id and the metadata are bytes, because a client need not send UTF-8.
type commit struct {
	Group       []byte        `json:"group"`
	Topic       topicID       `json:"topic_id"`
	Partition   int32         `json:"partition"`
	Offset      record.Offset `json:"offset"`
	LeaderEpoch record.Epoch  `json:"leader_epoch"`
	Metadata    []byte        `json:"metadata,omitempty"`
}

// topicID is a topic id that JSON shows in Kafka's base64 form.
type topicID metadata.UUID

func (id topicID) MarshalText() ([]byte, error) { return []byte(metadata.UUID(id).String()), nil }

func (id *topicID) UnmarshalText(text []byte) error {
	raw, err := base64.RawURLEncoding.AppendDecode(nil, text)
	if err != nil || len(raw) != len(id) {
		return fmt.Errorf("%.40q is no topic id", text)
	}
	*id = topicID(raw)
	return nil
}

// A partitionRef points to one partition of a manifest.
type partitionRef struct {
	topic *topic
	index int32
}

func (p partitionRef) String() string        { return fmt.Sprintf("%s-%d", p.topic.Name, p.index) }
func (p partitionRef) partition() *partition { return &p.topic.Partitions[p.index] }

func (p partitionRef) id() metadata.PartitionID {
	return metadata.PartitionID{Topic: metadata.UUID(p.topic.ID), Index: p.index}
}

// target returns the partition in the form that package admin takes.
func (p partitionRef) target() admin.Partition {
	return admin.Partition{
		TopicPartition: admin.TopicPartition{Topic: p.topic.Name, Partition: p.index}, TopicID: metadata.UUID(p.topic.ID),
	}
}

func partitionsOf(topics ...*topic) (partitions []partitionRef) {
	for _, t := range topics {
		for i := range t.Partitions {
			partitions = append(partitions, partitionRef{t, int32(i)})
		}
	}
	return partitions
}

func (m *manifest) topicsByID() map[topicID]*topic {
	byID := make(map[topicID]*topic, len(m.Topics))
	for _, t := range m.Topics {
		byID[t.ID] = t
	}
	return byID
}

// manifestOf converts an export to a manifest without records. It also returns __transaction_state, if the cluster has
// it, which a backup watches but does not copy.
func manifestOf(export inspect.Export) (m *manifest, transactions *topic, err error) {
	m = &manifest{
		ClusterID: export.ClusterID, Founding: export.Founding, History: export.History,
		NextProducerID: export.NextProducerID, Metadata: export.Metadata, TopicDefaults: export.TopicDefaults,
	}
	for _, e := range export.Topics {
		t := &topic{Name: e.Name, Configs: e.Configs, ReplicationFactor: e.ReplicationFactor, Compacted: e.Compacted}
		if err := t.ID.UnmarshalText([]byte(e.ID)); err != nil {
			return nil, nil, err
		}
		for _, epoch := range e.LeaderEpochs {
			t.Partitions = append(t.Partitions, partition{LeaderEpoch: record.Epoch(epoch)})
		}
		if t.Name == metadata.TransactionsTopic {
			transactions = t
		}
		if metadata.TopicPolicy(t.Name).Backup != metadata.BackupOmits {
			m.Topics = append(m.Topics, t)
		}
	}
	return m, transactions, nil
}

// settings returns each topic's effective settings, without a tier. A topic's own settings override defaults, and
// chosen overrides both.
func (m *manifest) settings(defaults, chosen config.Overrides) (map[*topic]*config.Topic, error) {
	draft := metadata.Empty().Edit()
	if err := draft.ApplyPortable(m.Metadata); err != nil {
		return nil, err
	}
	all := make(map[*topic]*config.Topic, len(m.Topics))
	for _, t := range m.Topics {
		merged := defaults.With(t.Configs).With(chosen)
		delete(merged, tierSwitch)
		all[t] = new(config.Node).Topic(draft.Dynamic(ids.NoNode), merged)
	}
	return all, nil
}

func (m *manifest) save(ctx context.Context, store objstore.Store, by run) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return envelope{formatVersion, digestOf(body), body}.write(ctx, store, by.manifestName())
}

func (e envelope) write(ctx context.Context, store objstore.Store, name string) error {
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if len(data) > maxManifestBytes {
		return fmt.Errorf("%s would exceed %d bytes: delete topics or groups that are not needed, or shorten retention",
			name, maxManifestBytes)
	}
	return store.Put(ctx, name, bytes.NewReader(data), int64(len(data)))
}

// readEnvelope returns an envelope whose checksum holds.
func readEnvelope(ctx context.Context, store objstore.Store, name string) (*envelope, error) {
	body, err := store.Get(ctx, name, 0, objstore.ToEnd)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, maxManifestBytes))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	e := new(envelope)
	err = json.Unmarshal(data, e)
	formatOnly := e.Format == formatVersion && e.Backup == nil && e.SHA256 == digest{}
	switch {
	case e.Format > formatVersion:
		return nil, fmt.Errorf("%s has format %d, but this kserve reads only formats up to %d: run a newer release",
			name, e.Format, formatVersion)
	case err != nil:
		return nil, damaged(name, err)
	case e.Format < 1 || !formatOnly && digestOf(e.Backup) != e.SHA256:
		return nil, damaged(name, errChecksum)
	}
	return e, nil
}

// loadManifest returns a manifest that has passed its checks.
func loadManifest(ctx context.Context, store objstore.Store, g generation) (*manifest, error) {
	e, err := readEnvelope(ctx, store, g.object)
	if err != nil {
		return nil, err
	}
	m := &manifest{generation: g.number()}
	err = json.Unmarshal(e.Backup, m)
	if err == nil {
		err = m.check()
	}
	if err != nil {
		return nil, damaged(g.object, err)
	}
	return m, nil
}
