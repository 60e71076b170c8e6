// Package remote keeps a partition's closed segments in an object store, and reads them back. It is
// part of the broker's insides and may change in any release; docs/storage-format.md describes what
// it writes.
//
// A segment becomes three objects: its batches as they were on disk, an index that cuts them into
// blocks, and the producer state at its end. That an object exists does not make it part of a partition:
// the caller keeps the list of each partition's [Segment] values. The caller also decides who may change
// a cluster's objects, from the [Claim] objects beside them.
//
// A [Reader] loads blocks in the background into a bounded cache, so that its caller never has to wait
// for the store. Its one mutex is taken last, and is not held while anybody is woken.
package remote
