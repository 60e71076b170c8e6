// Package quorum replicates one log to every node of a cluster with Raft. It hands the committed entries to a
// [Machine] in order, without knowing what they mean, and carries requests to the leader. A node sends no Raft
// message and applies no entry before the entries and the vote behind it are durable.
//
// One goroutine, the loop, owns Raft, the log file, the Machine and the table of links. Other goroutines post
// functions to the loop, and read only what it publishes. While the disk refuses a write the loop waits, so the node
// looks paused to its peers and its callers.
//
// The package uses these terms:
//
//   - A listed voter is a node that the Machine names as a voter or, in a static quorum, that this node's settings name.
//     Every other node is a Raft learner, which Kafka calls an observer.
//   - A probe is one exchange of hellos that makes no link. It asks who is at an address, and who the voters are.
//   - A link is a connection that two nodes have accepted after exchanging hellos. Every node dials every listed
//     voter, and a link carries Raft messages, calls and queries in both directions.
//   - A call is a request to the leader. A query is a request to any one node.
//   - A run is the life of one process. Its random id tells a node from a second process that was started on a copy
//     of the node's data directory.
//   - The cluster identity is the cluster id together with the initial voters. It is fixed when the cluster is
//     bootstrapped.
//   - The checkpoint is a small file that records how far the log had come, so that a log which was truncated or
//     replaced by an older copy is detected. It is not a snapshot.
//   - The reserve is disk space that is allocated in advance, so that the log can be written on a full disk.
//
// The package is internal to the broker and may change in any release.
package quorum
