package backup

import (
	"fmt"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

// maxNamedTopics keeps the error about expired records readable.
const maxNamedTopics = 5

// segmentOutline is what retention looks at in a segment.
type segmentOutline struct {
	bytes, records int64
	first, newest  int64 // Unix milliseconds
}

// logOutline is the segments into which a restore will write one partition.
type logOutline []segmentOutline

// add appends a batch, and rolls a segment where a log would. It assumes the greatest jitter.
func (o *logOutline) add(b record.Batch, settings *config.Topic, now int64) {
	at := b.MaxTimestamp()
	if at < 0 {
		at = now
	}
	longest := max(settings.SegmentMs-settings.SegmentJitterMs, 0)
	n := len(*o)
	if n == 0 || (*o)[n-1].bytes+int64(len(b)) > settings.SegmentBytes || at-(*o)[n-1].first > longest {
		*o = append(*o, segmentOutline{first: at})
	}
	s := &(*o)[len(*o)-1]
	s.bytes, s.records, s.newest = s.bytes+int64(len(b)), s.records+recordsIn(b), max(s.newest, at)
}

// expired returns how many records retention would delete at once, and the setting that deletes the last of them.
func (o logOutline) expired(settings *config.Topic, now int64) (records int64, cause string) {
	var rest int64
	for _, s := range o {
		rest += s.bytes
	}
	for _, s := range o {
		rest -= s.bytes
		switch {
		case settings.Delete && settings.RetentionMs >= 0 && now-s.newest > settings.RetentionMs:
			cause = fmt.Sprint("retention.ms=", settings.RetentionMs)
		case settings.Delete && settings.RetentionBytes >= 0 && rest >= settings.RetentionBytes:
			cause = fmt.Sprint("retention.bytes=", settings.RetentionBytes)
		default:
			return records, cause
		}
		records += s.records
	}
	return records, cause
}

// retentionCheck finds the records that the new cluster would delete as soon as it starts. The new brokers' settings
// are not known yet, so it tries both kserve's defaults and those of the old cluster.
type retentionCheck struct {
	manifest                         *manifest
	withoutDefaults, withOldDefaults map[*topic]*config.Topic
	outlines                         map[partitionRef]*logOutline
}

func newRetentionCheck(m *manifest, chosen config.Overrides) (r *retentionCheck, err error) {
	r = &retentionCheck{manifest: m, outlines: map[partitionRef]*logOutline{}}
	for _, at := range partitionsOf(m.Topics...) {
		r.outlines[at] = new(logOutline)
	}
	r.withoutDefaults, err = m.settings(nil, chosen)
	if err != nil {
		return nil, err
	}
	r.withOldDefaults, err = m.settings(m.TopicDefaults, chosen)
	return r, err
}

// add may be called for different partitions at once.
func (r *retentionCheck) add(at partitionRef, b record.Batch) {
	if b.NextOffset() > at.partition().Start {
		r.outlines[at].add(b, r.withoutDefaults[at.topic], time.Now().UnixMilli())
	}
}

// check returns nil if retention would delete no record now.
func (r *retentionCheck) check(now time.Time) error {
	var hit []string
	for _, t := range r.manifest.Topics {
		records, cause := r.expired(t, r.withoutDefaults[t], now)
		if more, other := r.expired(t, r.withOldDefaults[t], now); more > records {
			records, cause = more, other
		}
		if records > 0 && !t.holdsOffsets() {
			hit = append(hit, fmt.Sprintf("%d of topic %s (%s)", records, t.Name, cause))
		}
	}
	if len(hit) == 0 {
		return nil
	}
	if len(hit) > maxNamedTopics {
		hit = append(hit[:maxNamedTopics], fmt.Sprintf("and some of %d more topics", len(hit)-maxNamedTopics))
	}
	return fmt.Errorf("retention would delete records as soon as the new cluster starts: %s: "+
		"keep them with --topic-config retention.ms=-1 --topic-config retention.bytes=-1, or with higher limits, "+
		"or leave the settings as they are with --allow-expired", strings.Join(hit, ", "))
}

func (r *retentionCheck) expired(t *topic, settings *config.Topic, now time.Time) (records int64, cause string) {
	for _, at := range partitionsOf(t) {
		n, by := r.outlines[at].expired(settings, now.UnixMilli())
		if n > 0 {
			records, cause = records+n, by
		}
	}
	return records, cause
}
