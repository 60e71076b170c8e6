package repair

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

func planRestoreIdentity(n *node, step Step) (change, error) {
	if n.dir.Fault == nil {
		return noChange(step, "the identity is not damaged"), nil
	}
	owner := n.owner()
	if owner == (quorum.Owner{}) {
		return nil, errors.New("the metadata does not say whose the directory is: " +
			"run the command without this flag to see what can be done")
	}
	return func() ([]string, error) {
		if err := n.withdrawCleanStop(); err != nil {
			return nil, err
		}
		if _, err := n.copyAside(identitySubject, step, n.dir.IdentityPath()); err != nil {
			return nil, err
		}
		err := n.dir.SetIdentity(datadir.Identity(owner), int(n.image.Format()))
		return []string{fmt.Sprintf("%s is written anew, for node %d of cluster %s",
			n.dir.IdentityPath(), owner.NodeID, owner.ClusterID)}, err
	}, nil
}

// replaceMetadata copies the node's metadata and identity aside, writes the new identity, and calls write to put the
// new log in place. If it is interrupted, the node refuses to start. It returns the directory of the old files.
func (n *node) replaceMetadata(step Step, owner quorum.Owner, format metadata.Format, write func() error) (string, error) {
	kept, err := n.copyAside(metadataSubject, step, append(n.log.Files(), n.dir.IdentityPath())...)
	if err != nil {
		return "", err
	}
	if err := n.log.BeginRepair(); err != nil {
		return "", err
	}
	if err := n.withdrawCleanStop(); err != nil {
		return "", err
	}
	if err := n.dir.SetIdentity(datadir.Identity(owner), int(format)); err != nil {
		return "", err
	}
	if err := write(); err != nil {
		return "", err
	}
	return kept, n.readMetadata()
}

// nextIdentity returns the identity that the node has after a repair. It keeps every part of the old one that is known.
func (n *node) nextIdentity() quorum.Owner {
	owner := n.owner()
	owner.NodeID = *n.id
	if owner.DirectoryID == [16]byte{} {
		owner.DirectoryID = metadata.NewUUID()
	}
	if owner.ClusterID == "" && n.image != nil {
		_, owner.ClusterID = n.log.Writer()
	}
	return owner
}

func (d *dataDir) planRefetch(n *node, step Step) (change, error) {
	switch d.role(n) {
	case quorum.Alone:
		return nil, fmt.Errorf("the node is alone, so there is nobody to copy from: use --%s", SalvageMetadata)
	case quorum.SoleVoter:
		return nil, fmt.Errorf("the node is the only voter, so the others can give it nothing by themselves: use --%s", RebuildVoter)
	}
	// With a new directory id, Raft treats the node as a new member, which votes only once it has caught up.
	owner := n.nextIdentity()
	owner.DirectoryID = metadata.NewUUID()
	format := cmp.Or(n.ownImage(), metadata.Empty()).Format()
	return func() ([]string, error) {
		kept, err := n.replaceMetadata(step, owner, format, func() error { return n.log.Rejoin(owner) })
		return []string{fmt.Sprintf("node %d copies the metadata at its next start, as a new member of the quorum; "+
			"its old metadata is in %s",
			owner.NodeID, kept)}, err
	}, nil
}

func (d *dataDir) planSalvage(n *node, step Step) (change, error) {
	switch d.role(n) {
	case quorum.SoleVoter:
		return nil, fmt.Errorf("the brokers have copies of the metadata, from which this node would part: use --%s", RebuildVoter)
	case quorum.Dependent:
		return nil, fmt.Errorf("the node is one of several, from which it would part: use --%s", RefetchMetadata)
	}
	cause, err := n.metadataFault()
	if err != nil {
		return nil, err
	}
	if cause == "" {
		return noChange(step, "the metadata is not damaged"), nil
	}
	base, owner := n.metadataCopy, n.nextIdentity()
	if n.ownImage() == nil {
		base = noMetadata()
	}
	return d.planFromLogs(step, n, owner, base, []*node{n})
}

// planFromLogs returns the change that makes a node the only voter. Its metadata is the base, with the topics
// and the tiers that the brokers' logs show.
func (d *dataDir) planFromLogs(step Step, n *node, owner quorum.Owner, base metadataCopy, brokers []*node) (change, error) {
	owner.ClusterID = cmp.Or(owner.ClusterID, metadata.NewUUID().String())
	recovered := newRecovery(base.image, n, brokers...)
	recovered.adoptTopics(d.keys)
	if err := recovered.salvageTiers(d.store); err != nil {
		return nil, err
	}
	recovered.suspendDeletion()
	return n.planSoleVoter(step, owner, base, recovered)
}

// planSoleVoter returns the change that makes the node the only voter, with the recovered metadata.
func (n *node) planSoleVoter(step Step, owner quorum.Owner, base metadataCopy, recovered *recovery) (change, error) {
	recovered.skipLostIDsAndEpochs()
	recovered.keepOnlyVoter(owner)
	if recovered.err != nil {
		return nil, recovered.err
	}
	return func() ([]string, error) {
		kept, err := n.replaceMetadata(step, owner, recovered.Format(), func() error {
			return n.log.Rebuild(owner, base.log, recovered.Index, recovered.Snapshot())
		})
		done := fmt.Sprintf("node %d goes on from entry %d of the metadata; what it had before is in %s",
			owner.NodeID, base.image.Index, kept)
		return slices.Concat([]string{done}, recovered.notes), err
	}, nil
}
