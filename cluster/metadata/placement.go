package metadata

// Placement says who decides where the replicas of an internal topic's partition are. The values are stored.
type Placement int8

const (
	// UnknownPlacement is that of other topics, and of a partition from format 1 or from a backup.
	UnknownPlacement Placement = 0
	// GrowingPlacement lets the controller add replicas, because nobody has chosen the replication factor.
	GrowingPlacement Placement = 1
	// FixedPlacement changes only by an operator's reassignment.
	FixedPlacement Placement = 2
)
