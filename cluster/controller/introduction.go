package controller

import (
	"cmp"
	"fmt"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/config"
)

// introduction is what a node says of itself when it links with another. A release of format 1 says
// nothing, which reads as the zero value.
type introduction struct {
	support metadata.Support
	// birth is that of its data directory. See [metadata.Directory].
	birth uint64
	// The lineage and the mark are those of the metadata that it has applied.
	lineage metadata.UUID
	mark    metadata.Mark
	// peerAddr is where other brokers reach it, if it is a broker.
	peerAddr string
	security metadata.Security
	// staticUsers are those of its settings.
	staticUsers metadata.UserDigests
	// exposesQuorum says that it is a voter that is bound beyond loopback.
	exposesQuorum bool
}

func (i *introduction) Fields(c *wire.Codec) {
	c.Nested(&i.support)
	wire.Int(c, &i.birth)
	wire.UUID(c, &i.lineage)
	c.Nested(&i.mark)
	c.String(&i.peerAddr)
	wire.Int(c, &i.security)
	c.String((*string)(&i.staticUsers))
	c.Bool(&i.exposesQuorum)
}

// node is a running node, as it introduced itself.
type node struct {
	introduction
	directory metadata.Directory
}

func nodeOf(peer quorum.Peer) node {
	var n node
	if wire.Decode(peer.Introduction, &n.introduction) != nil {
		n.introduction = introduction{}
	}
	n.directory = metadata.Directory{Node: peer.NodeID, ID: peer.DirectoryID, Birth: n.birth}
	return n
}

// Introduce returns what this node tells each node that it links with.
func (c *Controller) Introduce() []byte {
	image := c.Store.Image()
	return wire.Append(nil, &introduction{
		c.Support, c.Directory().Birth, image.Lineage(), image.Mark(), c.PeerAddr, c.ownSecurity(), metadata.DigestUsers(c.Config.StaticUsers()),
		c.Config.ExposesQuorum(),
	})
}

// Vet returns why this node must not link with another, or nil.
func (c *Controller) Vet(a quorum.Applicant) error {
	return cmp.Or(checkPeerSecurity(&c.Config.Security, a), checkPeer(c.Store.Image(), c.Directory(), a))
}

// IsCopy reports whether a node runs on a copy of the directory that this node's metadata has for it.
func (c *Controller) IsCopy(peer quorum.Peer) bool {
	return c.Store.Image().IsCopy(nodeOf(peer).directory)
}

// checkPeerSecurity keeps a secured node away from a voter that lets anybody in. The start has checked the addresses that the node
// dials, but only a voter knows where it is bound. One that is secured has checked that at its own start.
func checkPeerSecurity(own *config.Security, a quorum.Applicant) error {
	peer := nodeOf(a.Peer)
	if !own.ReliesOnLoopback || !peer.exposesQuorum || peer.security == metadata.Secured {
		return nil
	}
	return fmt.Errorf("voter %d has no security settings, and is bound beyond loopback: %w",
		a.NodeID, config.OpenListenerError(own.QuorumListener, "the quorum's listener", "a voter"))
}

// checkPeer keeps out the nodes that cannot read the cluster's metadata, and those that belong to a copy of it.
func checkPeer(image *metadata.Image, own metadata.Directory, a quorum.Applicant) error {
	peer := nodeOf(a.Peer)
	if lacking := peer.support.Lacks(image); lacking != "" {
		return fmt.Errorf("the cluster uses %s, which the release of node %d does not support: upgrade that node", lacking, a.NodeID)
	}
	// A node that is ahead on another lineage is followed only if it is a voter at its listed address,
	// as when the voters' directories have been moved.
	forked := image.Lineage() != metadata.UUID{} && peer.lineage != image.Lineage() && peer.mark.Index > image.Index
	if image.Contradicts(peer.mark) || forked && !a.Reached {
		return fmt.Errorf("the metadata of nodes %d and %d have %w, so one of the two data directories comes from "+
			"a copy of the cluster or was put back to an older state: check --voters and --data-dir on both, "+
			"and with the node that is wrong stopped, run kserve repair --refetch-metadata on its directory",
			a.NodeID, own.Node, quorum.ErrOtherHistory)
	}
	// A directory that has not been seen in format 2 yet may be a copy as well, and so may an empty one.
	if !image.IsOriginal(own) || image.IsOriginal(peer.directory) {
		return nil
	}
	// A copy may take its original's place, which is how a directory moves, but only once that place is free.
	registered := image.Broker(a.NodeID)
	switch {
	case a.Listed && !a.Reached:
		return fmt.Errorf("voter %d runs on another data directory than before, and does not answer at the address that node %d has for it: "+
			"give a copy of a cluster --voters of its own, or give all nodes the voter's new address", a.NodeID, own.Node)
	case !a.Listed && registered.Live() && registered.PeerAddr() != peer.peerAddr:
		return fmt.Errorf("broker %d runs at %s, and this is a second process with its id: "+
			"stop one of the two, give this one another --node-id, or give a copy of a cluster --voters of its own", a.NodeID, registered.PeerAddr())
	}
	return nil
}
