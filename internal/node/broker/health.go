package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

var errNoLeader = errors.New("the metadata quorum has no leader: most of the voters must be running, and all of them at the first start; " +
	"if most have lost their data directories, see --lost in kserve repair --help")

// AwaitReady blocks until the node can serve, or never will.
func (n *Node) AwaitReady(ctx context.Context) error {
	select {
	case <-n.serving:
		return nil
	case <-n.failed:
		return n.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// AwaitBrokers blocks until this node tells its clients of all the given brokers.
func (n *Node) AwaitBrokers(ctx context.Context, nodeIDs []ids.Node) error {
	if n.member == nil {
		return nil
	}
	return n.member.Await(ctx, func(image *metadata.Image) bool {
		return !slices.ContainsFunc(nodeIDs, func(id ids.Node) bool { return !image.Broker(id).IsActive() })
	})
}

// AwaitInQuorum blocks until the quorum has a leader and, if the node is a listed voter, the node votes.
func (n *Node) AwaitInQuorum(ctx context.Context) error {
	if !n.awaitQuorum(ctx, n.inQuorum) {
		return ctx.Err()
	}
	return nil
}

// Await blocks until a broker has acted on an image for which the condition holds.
func (n *Node) Await(ctx context.Context, condition func(*metadata.Image) bool) error {
	return n.member.Await(ctx, condition)
}

// Epoch returns the epoch of a broker's run, which it has once it is ready.
func (n *Node) Epoch() metadata.BrokerEpoch { return n.member.Epoch() }

// Ready returns why the node cannot serve right now, or nil. A broker that has lost the quorum
// goes on serving its partitions, and so stays ready. One whose disk takes no writes is not ready, though it
// serves what it can.
func (n *Node) Ready() error {
	status, _ := n.quorum.Status()
	serving, trouble := n.isServing(), n.disk.Trouble()
	switch {
	case status.Err != nil:
		return status.Err
	case trouble != nil:
		return trouble
	case serving && n.member != nil:
		return n.member.CheckActive(n.member.Image())
	case status.Leader == ids.NoNode:
		// The quorum may be healthy and only refuse this node. The error must then not suggest a repair.
		return cmp.Or(n.quorum.LinkFailure(), errNoLeader)
	case !n.inQuorum(status):
		return errors.New("this voter is still catching up with the quorum")
	case !serving:
		return errors.New("the node is still starting")
	}
	return nil
}

func (n *Node) isServing() bool {
	select {
	case <-n.serving:
		return true
	default:
		return false
	}
}

// Failed is closed when the node has met an error that it cannot recover from.
func (n *Node) Failed() <-chan struct{} { return n.failed }

// Err returns the error for which Failed is closed, or nil.
func (n *Node) Err() error {
	status, _ := n.quorum.Status()
	return status.Err
}

// diskTrouble says why the node's disk takes no writes, or returns "".
func (n *Node) diskTrouble() string {
	trouble := n.disk.Trouble()
	if trouble == nil {
		return ""
	}
	return trouble.Error()
}
