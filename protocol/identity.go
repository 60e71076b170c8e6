package protocol

// Anonymous is the principal of a client that has neither logged in nor shown a certificate.
const Anonymous = "User:ANONYMOUS"

// Identity is who a connection's requests come from.
type Identity struct {
	// Principal is User:NAME.
	Principal string
	// Node says that the other end is known to be a node of this cluster. No ACL or quota binds it.
	Node bool
	// MayReplicate says that it may act as a follower or a coordinator. That holds for a Node, and for
	// everybody where nothing tells nodes from clients.
	MayReplicate bool
}
