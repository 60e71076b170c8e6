// Package replica runs one broker's replicas. It leads some partitions, follows the others, and serves the reads and
// writes of both clients and followers. Its [Manager] is what Kafka calls the ReplicaManager.
//
// The controller alone decides who leads and who is in sync. This package learns both only from the metadata image, never
// from the answer to a request. The rules of replication are in package isr, as functions of values. A [Partition] owns the
// lock, the clock and the log: it asks isr what to do, and does it. Package tier does the work for tiered topics.
//
// Goroutines: request handlers call in, and one caller applies images. Each broker that leads something which is copied
// here has a fetcher. Three more goroutines check for lag, send AlterPartition, and repair failed logs. An idle partition
// has no goroutine and no timer.
//
// Locks, in order: Manager.applyMu, Partition.mu, then any one of Manager.mu, sessionCache.mu, the mutexes of package tier
// and that of a work set. session.mu comes last. Disk I/O happens under the first two, and no other waiting under any.
//
// The package is part of the broker's insides and may change in any release.
package replica
