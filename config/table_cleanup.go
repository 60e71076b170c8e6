package config

import "time"

// Cleanup holds the settings with which a node removes old data from its logs. The zero value
// removes nothing.
type Cleanup struct {
	RetentionCheckInterval time.Duration

	CleanerEnabled    bool
	CleanerBackoff    time.Duration
	DedupeBufferBytes int64

	ProducerExpiration    time.Duration
	ProducerCheckInterval time.Duration
}

var cleanupSettings = []setting{
	{name: "log.retention.check.interval.ms", kind: long, def: "300000", check: atLeast(1),
		doc:  "How often partitions are checked for segments past their retention.",
		node: func(d *Draft, v parsed) { d.Cleanup.RetentionCheckInterval = v.millis() }},
	{name: "log.cleaner.enable", kind: boolean, def: "true",
		doc:  "Whether this broker compacts the topics whose cleanup.policy asks for it.",
		node: func(d *Draft, v parsed) { d.Cleanup.CleanerEnabled = v.on }},
	{name: "log.cleaner.backoff.ms", kind: long, def: "15000", check: atLeast(0), dynamic: true,
		doc:  "How long compaction pauses when it has nothing to do, or after a failure.",
		node: func(d *Draft, v parsed) { d.Cleanup.CleanerBackoff = v.millis() }},
	{name: "log.cleaner.dedupe.buffer.size", kind: long, def: "134217728", check: atLeast(0), dynamic: true,
		doc:  "The most memory that compaction uses for keys. If a partition's keys do not fit, compaction takes several passes.",
		node: func(d *Draft, v parsed) { d.Cleanup.DedupeBufferBytes = v.number }},
	{name: "producer.id.expiration.ms", kind: integer, def: "86400000", check: atLeast(1), dynamic: true,
		doc:  "How long a partition remembers an idempotent producer after its last write.",
		node: func(d *Draft, v parsed) { d.Cleanup.ProducerExpiration = v.millis() }},
	{name: "producer.id.expiration.check.interval.ms", kind: integer, def: "600000", check: atLeast(1), internal: true,
		doc:  "How often partitions are checked for expired producers.",
		node: func(d *Draft, v parsed) { d.Cleanup.ProducerCheckInterval = v.millis() }},
}

// CleanupUnder returns the node's Cleanup with what the metadata overrides.
func (n *Node) CleanupUnder(d Dynamic) Cleanup {
	scratch := &Draft{Node: Node{Cleanup: n.Cleanup}}
	for i := range cleanupSettings {
		s := &cleanupSettings[i]
		for _, source := range []Overrides{d.Cluster, d.Broker} {
			if v, ok := s.lookUp(source, s.name); ok && s.dynamic {
				s.node(scratch, v)
			}
		}
	}
	return scratch.Cleanup
}
