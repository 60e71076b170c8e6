// Package log stores partitions, each as a sequence of segment files. It is internal to the broker and may change in
// any release. docs/storage-format.md describes what it writes.
//
// A [Manager] does the job of Kafka's LogManager for one data directory. A [Log] corresponds to UnifiedLog, segment to
// LogSegment, cleaner to Cleaner, producerState to ProducerStateManager, and epochCache to LeaderEpochFileCache.
//
// # Promises
//
// Batches keep their wire encoding on disk, so a fetch need not decode them. The indexes, the leader epochs, the
// producer state and the transactions are all derived from the segments, and are rebuilt if their files are missing or
// damaged.
//
// Each log has a recovery point, up to which it is synced. After a crash, recovery checks the batches past that point
// and truncates the log at the first bad one, so a prefix of what was appended survives. A bad batch before that point
// is a [DamageError], and nothing is truncated. Which offsets consumers may see depends on replication, so the caller
// decides that.
//
// Retention advances the log start offset and deletes whole segments below it. Compaction replaces rolled segments
// below the last stable offset with segments that hold fewer records at the same offsets. Both save the derived state
// that the remaining batches could no longer provide.
//
// # Terms
//
//   - The checkpoint is one file for the data directory. It holds each log's start offset, high watermark, recovery
//     point and first dirty offset. Its reserve is space allocated in advance, so that a log can be truncated on a full
//     disk.
//   - A summary is one file beside a segment. It replaces Kafka's offset, time and transaction indexes and producer
//     snapshot, and holds the segment's leader epochs.
//   - The origin is the producer state and the last leader epoch at the base of the first segment. It is saved when
//     earlier segments are deleted.
//   - A frame is a length, a checksum and a payload. All files but segments are empty or consist of frames.
//   - A boundary is a place between two batches: an offset, a byte position, and the largest timestamp so far.
//   - A torn tail is an incomplete write past the recovery point. Damage is bad or missing data before that point.
//   - A [Purge] says which tombstones and transaction markers compaction may have removed.
//   - A segment is sealed once it has rolled and lies below the last stable offset. An [Extent] is the part of a sealed
//     segment that is copied to tiered storage.
//   - Fresh bytes were written so recently that they are served without a CRC check.
//   - To set data aside is to move it to the folder of package setaside instead of deleting it.
//
// # Locks
//
// From first taken to last: Log.cleanMu, Log.syncMu, Log.filesMu, Log.mu, Manager.dirMu, checkpoint.saveMu, and then
// any one of Manager.mu, checkpoint.mu, scheduler.mu, periodicTask.mu, fileCache.mu and file.syncMu.
package log
