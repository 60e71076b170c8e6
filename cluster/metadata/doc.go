// Package metadata describes the cluster: its brokers, topics, partitions and settings.
//
// The description is an immutable [Image]. The only way from one image to the next is to apply [Record]s, which the
// controller decides and the quorum orders. Applying reads no clock and decides nothing, so every node that has
// applied the same entries holds the same image.
//
// A data directory can be copied, restored from an older copy or started twice. These terms belong to detecting that:
//
//   - An incarnation is the random id of one run of a broker, that is, of one process.
//   - A history is a sequence of metadata entries. A copy of a cluster shares the original's history up to the moment
//     of the copy, and diverges afterwards.
//   - A [Mark] names one point in one history: an entry's index, and the random id of the controller's term.
//   - A birth is a number that the file system gives a data directory, and that a copy does not keep.
//   - A lineage is a random id that a cluster keeps across restarts, and replaces when its voters run on copies.
//
// Two kinds of version allow rolling upgrades. The [Format] versions what kserve's nodes store and send to each
// other. A level is the version of one of Kafka's [Feature]s, which clients see.
//
// The package is internal to the broker and may change in any release.
package metadata
