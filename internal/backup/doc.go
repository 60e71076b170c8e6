// Package backup copies a running cluster into a [remote.Store], and writes the data directories of
// a new cluster from such a copy. docs/backup.md describes the format, and what is consistent with what.
//
// A backup is a manifest and the chunks that it lists. A chunk is named after its content and so
// never changes, and the manifest is replaced only when all its chunks are there. At every moment
// the store therefore holds one whole backup, or none yet.
//
// Memory follows the metadata: partitions, committed offsets and the list of chunks. Of records,
// each worker holds one fetch and one chunk.
//
// It is part of the broker's insides and may change in any release.
package backup
