// Package ids holds the identifiers that every layer passes around. Each has a type of its own, so
// that the compiler refuses one in the place of another.
package ids

// Node is the id of a broker or controller within its cluster: Kafka's node.id.
type Node int32

// NoNode stands where there is no node, as for the leader of an offline partition.
const NoNode Node = -1
