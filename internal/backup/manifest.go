package backup

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	manifestName  = "kserve-backup.json"
	formatVersion = 1
	// maxManifestBytes lists about six million chunks.
	maxManifestBytes = 1 << 30
)

var errNoManifest = errors.New(manifestName + " is missing, so no backup has ever finished here: check the URL, or run kserve backup again")

// envelope is the manifest's object. The checksum is of the bytes of Backup, as they stand in it.
type envelope struct {
	Format int             `json:"format"`
	SHA256 digest          `json:"sha256"`
	Backup json.RawMessage `json:"backup"`
}

type manifest struct {
	ClusterID      string    `json:"cluster_id"`
	Founding       string    `json:"founding"`
	Began          time.Time `json:"began"`
	NextProducerID int64     `json:"next_producer_id"`
	Metadata       []byte    `json:"metadata"` // as from [metadata.Image.Portable]
	Topics         []*topic  `json:"topics"`
}

type topic struct {
	Name              string           `json:"name"`
	ID                topicID          `json:"id"`
	Configs           config.Overrides `json:"configs,omitempty"`
	ReplicationFactor int              `json:"replication_factor"`
	Compacted         bool             `json:"compacted,omitempty"`
	Partitions        []partition      `json:"partitions"`
}

// partition holds the offsets from Start up to the end of its last chunk. The first chunk may begin earlier.
type partition struct {
	LeaderEpoch record.Epoch  `json:"leader_epoch"`
	Start       record.Offset `json:"start"`
	Chunks      []chunk       `json:"chunks,omitempty"`
	// Commits stand for the records in a partition of __consumer_offsets.
	Commits []commit `json:"commits,omitempty"`
}

func (p *partition) end() record.Offset {
	if len(p.Chunks) == 0 {
		return p.Start
	}
	return p.Chunks[len(p.Chunks)-1].Next
}

// commit is a group's position. What a client has chosen is kept as bytes, since it need not be UTF-8.
type commit struct {
	Group       []byte        `json:"group"`
	Topic       topicID       `json:"topic_id"`
	Partition   int32         `json:"partition"`
	Offset      record.Offset `json:"offset"`
	LeaderEpoch record.Epoch  `json:"leader_epoch"`
	Metadata    []byte        `json:"metadata,omitempty"`
}

// topicID is spelled as Kafka spells it.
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

// A place is one partition of a manifest.
type place struct {
	topic *topic
	index int32
}

func (p place) String() string        { return fmt.Sprintf("%s-%d", p.topic.Name, p.index) }
func (p place) partition() *partition { return &p.topic.Partitions[p.index] }

func placesOf(topics ...*topic) (places []place) {
	for _, t := range topics {
		for i := range t.Partitions {
			places = append(places, place{t, int32(i)})
		}
	}
	return places
}

func (m *manifest) topicsByID() map[topicID]*topic {
	byID := make(map[topicID]*topic, len(m.Topics))
	for _, t := range m.Topics {
		byID[t.ID] = t
	}
	return byID
}

func (m *manifest) save(ctx context.Context, store remote.Store) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	data, err := json.Marshal(envelope{formatVersion, digestOf(body), body})
	if err != nil {
		return err
	}
	if len(data) > maxManifestBytes {
		return fmt.Errorf("%s would exceed %d bytes: delete topics or groups that are not needed, or shorten retention", manifestName, maxManifestBytes)
	}
	return store.Put(ctx, manifestName, bytes.NewReader(data), int64(len(data)))
}

// loadManifest returns a manifest that has passed its checks, and its checksum, or errNoManifest.
func loadManifest(ctx context.Context, store remote.Store) (*manifest, digest, error) {
	var e envelope
	body, err := store.Get(ctx, manifestName, 0, remote.ToEnd)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, e.SHA256, errNoManifest
	} else if err != nil {
		return nil, e.SHA256, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, maxManifestBytes))
	if err != nil {
		return nil, e.SHA256, fmt.Errorf("reading %s: %w", manifestName, err)
	}
	m := new(manifest)
	switch err = json.Unmarshal(data, &e); {
	case e.Format > formatVersion:
		return nil, e.SHA256, fmt.Errorf("%s has format %d, but this kserve reads only format %d: run a newer release", manifestName, e.Format, formatVersion)
	case err != nil:
	case e.Format != formatVersion || digestOf(e.Backup) != e.SHA256:
		err = errChecksum
	default:
		if err = json.Unmarshal(e.Backup, m); err == nil {
			err = m.check()
		}
	}
	if err != nil {
		return nil, e.SHA256, damaged(manifestName, err)
	}
	return m, e.SHA256, nil
}
