// Package log stores partitions, each as a sequence of segment files. It is part of the broker's
// insides and may change in any release; docs/storage-format.md describes what it writes.
//
// Batches keep their wire encoding on disk, so a fetch need not decode them. Indexes, the epoch
// history, the producer state and the transactions all derive from the segments and are rebuilt when
// in doubt.
//
// Each log has a synced point, kept in the store's checkpoint. After a crash, what lies past that
// point is checked and cut at the first tear, so that a prefix of what was appended survives. A
// fault before it is a [DamageError], and nothing is cut. Which offsets consumers may see depends
// on replication, so the caller decides that.
//
// Retention moves a log's start and deletes whole segments below it. Compaction replaces rolled
// segments below the last stable offset with ones that hold fewer records at the same offsets. Both
// carry over the derived state that the remaining batches no longer tell.
//
// # Locks
//
// From first taken to last: Log.cleanMu, Log.syncMu, Log.cutMu, Log.mu, Store.dirMu,
// checkpoint.saveMu, and then any one of Store.mu, checkpoint.mu, chores.mu, round.mu, fileCache.mu
// and file.syncMu.
package log
