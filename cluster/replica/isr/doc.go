// Package isr holds the rules by which the replicas of a partition agree on its log.
//
// The package does no I/O, reads no clock and has no lock. Its caller passes in the metadata, the bounds of the log and
// the time, and carries out the decision. Who leads and who is in sync is decided by the controller, and arrives here as
// a [metadata.Partition].
//
// On the leader:
//
//   - [CheckPosition] says whether a fetcher's log has diverged, and [Leader.RecordFetch] whether its fetch proves its log end.
//   - [Leader.AdvanceHighWatermark] commits records, and [Leader.Answer] says when their producer may be answered.
//   - [Leader.Proposal] shrinks and expands the ISR.
//   - [Leader.PurgeLimit] keeps compaction from removing what a follower still needs.
//
// On a follower:
//
//   - [TruncationPoint] says where a log that has diverged is to be cut, and [Cut.Judge] whether the follower does so.
//   - [CountedOn] and [JudgeDamagedLog] say when a log may be discarded and copied again.
//
// The scripts in testdata show each rule at work, and are the best place to start reading.
//
// The package is part of the broker's insides and may change in any release.
package isr
