// Package backup copies a running cluster into a [objstore.Store], and writes the data directories of
// a new cluster from such a copy. docs/backup.md describes the format, and what is consistent with what.
//
// Each backup adds a generation: a manifest, and the chunks that it lists and may share with the one
// before. No object ever changes, and a manifest is stored only when all its chunks are there, so
// every generation is whole at every moment. Only a prune deletes.
//
// [metadata.Policy] says which kinds of state a backup has.
//
// Memory use grows with the number of partitions, committed offsets and chunks, but not with the
// records: each worker holds one fetch and one chunk at a time.
//
// It is part of the broker's insides and may change in any release.
package backup
