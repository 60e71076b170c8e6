package config

// Topic holds a topic's effective settings. It is immutable.
type Topic struct {
	Delete, Compact       bool // the parts of cleanup.policy
	MaxMessageBytes       int
	MaxDecompressedBytes  int
	SegmentBytes          int64
	IndexIntervalBytes    int
	FlushMessages         int64 // math.MaxInt64 means never
	FlushMs               int64 // math.MaxInt64 means never
	LogAppendTime         bool
	TimestampBeforeMaxMs  int64
	TimestampAfterMaxMs   int64
	MinInsyncReplicas     int
	UncleanLeaderElection bool
}

// Overrides are settings stored in the cluster's metadata, by name.
type Overrides map[string]string

// Dynamic holds the broker settings that the metadata stores: the defaults for the whole cluster,
// and this broker's own.
type Dynamic struct {
	Cluster, Broker Overrides
}
