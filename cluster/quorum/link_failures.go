package quorum

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
)

// linkFailureKind is a way in which a link with a running voter fails. One cause can produce several kinds, so they
// are ordered with the most informative first.
type linkFailureKind int8

const (
	refusedByVoter linkFailureKind = iota
	voterUnauthorized
	handshakeFailed
	refusedByThisNode
	// withdrawnByVoter is the refusal of a link that the voter has itself dialled.
	withdrawnByVoter
	deferredByVoter
	voterHungUp
	// These are about a bootstrap server, and are recorded for anyNode.
	bootstrapInOtherCluster
	bootstrapInNoCluster
	bootstrapUnreachable
)

var linkFailureTexts = [...]string{
	refusedByVoter:    "voter %d refuses this node: %s",
	voterUnauthorized: "this node refuses voter %d: %s",
	handshakeFailed:   "voter %d is running, but this node cannot connect to it: %s",
	refusedByThisNode: "this node refuses voter %d: %s",
	withdrawnByVoter:  "voter %d refuses this node: %s",
	deferredByVoter:   "voter %d answers that %s",
	voterHungUp: "voter %d closes this node's connections without an answer (%s): " +
		"see its log, and give all nodes the same TLS and login settings for the quorum",
}

type linkFailureKey struct {
	kind  linkFailureKind
	voter ids.Node
}

type linkFailure struct {
	reason string
	at     time.Time
}

// noteLinkFailure records why a link with a listed voter has failed. The record expires with time and not when a link
// is admitted, because one end may admit a link that the other is about to refuse.
func (l *loop) noteLinkFailure(kind linkFailureKind, voter ids.Node, reason string) {
	if l.isListed(voter) || l.peers.dialers[voter] != nil {
		l.node.recordLinkFailure(linkFailureKey{kind, voter}, reason)
	}
}

func (n *Node) recordLinkFailure(key linkFailureKey, reason string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.linkFailures[key] = linkFailure{reason, time.Now()}
}

// LinkFailure returns the reason why this node cannot link with a running voter, or nil. A failure expires if the
// following dials do not repeat it.
func (n *Node) LinkFailure() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	life := maxRedial + silentTimeouts*n.opts.ElectionTimeout
	maps.DeleteFunc(n.linkFailures, func(_ linkFailureKey, r linkFailure) bool { return time.Since(r.at) > life })
	if len(n.linkFailures) == 0 {
		return nil
	}
	key := slices.MinFunc(slices.Collect(maps.Keys(n.linkFailures)), func(a, b linkFailureKey) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.voter, b.voter))
	})
	if key.voter == anyNode {
		return fmt.Errorf("no bootstrap server leads this node to its quorum; the one at %s", n.linkFailures[key].reason)
	}
	return fmt.Errorf(linkFailureTexts[key.kind], key.voter, n.linkFailures[key].reason)
}
