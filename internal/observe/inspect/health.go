package inspect

import (
	"iter"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// Health counts partitions that are not as they should be. As in Kafka's metrics, an offline partition
// is in no other count, and a partition that is below its minimum is under-replicated too.
type Health struct {
	// UnderReplicated have fewer replicas in sync than their replication factor.
	UnderReplicated int
	// BelowMinimum have fewer than min.insync.replicas.
	BelowMinimum int
	// Offline have no leader.
	Offline int
	// Imbalanced have a leader that is not their preferred replica.
	Imbalanced int
}

// HealthOf counts the unhealthy ones among some partitions of an image, such as all that [metadata.Image.Partitions] yields.
func HealthOf(image *metadata.Image, partitions iter.Seq[*metadata.Partition]) (h Health) {
	for p := range partitions {
		switch conditionOf(image, p) {
		case offline:
			h.Offline++
			continue
		case belowMinimum:
			h.BelowMinimum++
			h.UnderReplicated++
		case underReplicated:
			h.UnderReplicated++
		}
		if p.Leader != p.Replicas[0] {
			h.Imbalanced++
		}
	}
	return h
}

// condition is the state of a partition's replication. A higher value is worse.
type condition int

const (
	replicated condition = iota
	underReplicated
	belowMinimum
	offline
)

func conditionOf(image *metadata.Image, p *metadata.Partition) condition {
	switch {
	case p.Leader == ids.NoNode:
		return offline
	case len(p.ISR) >= p.Factor():
		return replicated
	case len(p.ISR) < image.MinISR(p):
		return belowMinimum
	}
	return underReplicated
}
