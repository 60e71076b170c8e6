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
	// birth tells the node's data directory from its copies. See [metadata.Directory].
	birth uint64
	// The lineage and the mark are those of the metadata that it has applied.
	lineage metadata.UUID
	mark    metadata.Mark
	// peerAddr is where other brokers reach it, if it is a broker.
	peerAddr string
	security metadata.Security
	// staticUsers are the users that the node's settings define.
	staticUsers metadata.UserDigests
	// exposesQuorum is true for a voter whose quorum listener is bound to more than loopback.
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
		support: c.Support, birth: c.Directory().Birth, lineage: image.Lineage(), mark: image.Mark(), peerAddr: c.PeerAddr,
		security: c.ownSecurity(), staticUsers: metadata.DigestUsers(c.Config.StaticUsers()), exposesQuorum: c.Config.ExposesQuorum(),
	})
}

// CheckPeer returns why this node must not link with another, or nil.
func (c *Controller) CheckPeer(a quorum.LinkRequest) error {
	return cmp.Or(checkPeerSecurity(&c.Config.Security, a), checkPeer(c.Store.Image(), c.Directory(), a))
}

// IsCopy reports whether a node runs on a copy of the directory that this node's metadata has for it.
func (c *Controller) IsCopy(peer quorum.Peer) bool {
	return c.Store.Image().IsCopy(nodeOf(peer).directory)
}

// checkPeerSecurity keeps a secured node that relies on loopback from linking with an unsecured voter that other
// hosts can reach. The node checked at its start that it dials loopback addresses, but only the voter knows what it
// is bound to. A secured voter has checked that at its own start.
func checkPeerSecurity(own *config.Security, a quorum.LinkRequest) error {
	peer := nodeOf(a.Peer)
	if !own.ReliesOnLoopback || !peer.exposesQuorum || peer.security == metadata.Secured {
		return nil
	}
	return fmt.Errorf("voter %d has no security settings, and is bound beyond loopback: %w",
		a.NodeID, config.OpenListenerError(own.QuorumListener, "the quorum's listener", "a voter"))
}

// checkPeer refuses a node whose release cannot read the cluster's metadata, or that belongs to a copy of the
// cluster.
func checkPeer(image *metadata.Image, own metadata.Directory, a quorum.LinkRequest) error {
	peer := nodeOf(a.Peer)
	if lacking := peer.support.Lacks(image); lacking != "" {
		return fmt.Errorf("the cluster uses %s, which the release of node %d does not support: upgrade that node", lacking, a.NodeID)
	}
	// A peer that is ahead and has another lineage is accepted only if it is a voter at its listed address. That is
	// the case when the voters' directories have been moved.
	forked := image.Lineage() != metadata.UUID{} && peer.lineage != image.Lineage() && peer.mark.Index > image.Index
	if image.Contradicts(peer.mark) || forked && !a.AtListedAddress {
		return fmt.Errorf("the metadata of nodes %d and %d have %w, so one of the two data directories comes from "+
			"a copy of the cluster or was put back to an older state: check --voters and --data-dir on both, "+
			"and with the node that is wrong stopped, run kserve repair --refetch-metadata on its directory",
			a.NodeID, own.Node, quorum.ErrOtherHistory)
	}
	// The checks below protect an original directory from a peer that may be a copy. That includes a peer whose
	// directory is empty or has not been recorded in format 2 yet.
	if !image.IsOriginal(own) || image.IsOriginal(peer.directory) {
		return nil
	}
	// A copy may replace its original, which is how a directory is moved, but only after the original has stopped.
	registered := image.Broker(a.NodeID)
	switch {
	case a.Listed && !a.AtListedAddress && image.Controllers.Dynamic():
		return fmt.Errorf("voter %d runs on another data directory than before, "+
			"and does not answer at the address that node %d has for it: give a copy of a cluster bootstrap servers of its own, "+
			"or remove the voter with kafka-metadata-quorum, and then add it again", a.NodeID, own.Node)
	case a.Listed && !a.AtListedAddress:
		return fmt.Errorf("voter %d runs on another data directory than before, "+
			"and does not answer at the address that node %d has for it: "+
			"give a copy of a cluster --voters of its own, or give all nodes the voter's new address", a.NodeID, own.Node)
	case !a.Listed && registered.Live() && registered.PeerAddr() != peer.peerAddr:
		return fmt.Errorf("broker %d runs at %s, and this is a second process with its id: "+
			"stop one of the two, give this one another --node-id, or give a copy of a cluster --voters of its own",
			a.NodeID, registered.PeerAddr())
	}
	return nil
}
