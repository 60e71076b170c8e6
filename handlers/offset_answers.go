package handlers

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// offsetEntry is one topic's entry in an OffsetCommit or OffsetDelete request, with the outcomes.
type offsetEntry struct {
	topic offsetTopic
	// refused is set if the topic is unknown or forbidden, or the whole request is.
	refused    bool
	partitions []offsetOutcome
}

// offsetTopic has either a name or an id.
type offsetTopic struct {
	name string
	id   metadata.UUID
}

type offsetOutcome struct {
	index int32
	err   error
}

func (t offsetTopic) existsIn(image *metadata.Image) bool {
	return image.TopicNamed(t.name) != nil || image.Topic(t.id) != nil
}

// arrangeOffsetAnswers gives the entries the shape of Kafka's answer. Kafka leaves out the entries without
// partitions. If any topic or partition is unknown or forbidden, it also merges the entries of each topic.
func arrangeOffsetAnswers(entries []offsetEntry) []offsetEntry {
	entries = slices.DeleteFunc(entries, func(e offsetEntry) bool { return len(e.partitions) == 0 && !e.refused })
	unknown := func(o offsetOutcome) bool { return errors.Is(o.err, kerr.UnknownTopicOrPartition) }
	if !slices.ContainsFunc(entries, func(e offsetEntry) bool { return e.refused || slices.ContainsFunc(e.partitions, unknown) }) {
		return entries
	}
	merged, place := entries[:0], map[offsetTopic]int{}
	for _, e := range entries {
		if i, repeated := place[e.topic]; repeated {
			merged[i].partitions = append(merged[i].partitions, e.partitions...)
		} else {
			place[e.topic], merged = len(merged), append(merged, e)
		}
	}
	return merged
}
