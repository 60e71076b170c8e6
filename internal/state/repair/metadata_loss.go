package repair

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

// metadataLoss says that, in a process with several nodes, no copy of the metadata accounts for all the logs. No node
// can then give the others what they lack, so the first voter's metadata is salvaged like that of a single node.
type metadataLoss struct {
	voter ids.Node
	// base is the newest metadata that is left, which may be empty.
	base  metadataCopy
	cause string
}

// findMetadataLoss returns nil if some node has metadata that accounts for all the logs.
func (d *dataDir) findMetadataLoss() (*metadataLoss, error) {
	if !d.nested || len(d.nodes) == 0 || len(d.copies) > 0 {
		return nil, nil
	}
	loss := &metadataLoss{voter: d.firstVoter(), base: noMetadata()}
	newest := quorum.Newest(d.stoppedNodes())
	anySound, anyDamaged := false, false
	for _, n := range d.nodes {
		if n.log == newest {
			loss.base = n.metadataCopy
		}
		cause, err := n.metadataFault()
		if err != nil {
			return nil, err
		}
		anySound = anySound || cause == "" && n.image != nil
		anyDamaged = anyDamaged || cause != ""
	}
	for _, n := range d.nodes {
		if evidence := n.evidence(); evidence.Entry > loss.base.log.LastIndex() && (n.image == nil || n.log.SameCluster(loss.base.log)) {
			loss.cause = fmt.Sprintf("no node's metadata has entry %d, with which %s was written",
				evidence.Entry, filepath.Join(n.dir.Path, evidence.File))
			return loss, nil
		}
	}
	if anySound || !anyDamaged {
		return nil, nil
	}
	loss.cause = "the metadata of every node is damaged, missing or older than the rest of its directory"
	return loss, nil
}

// firstVoter finds the first voter in the newest metadata or, if none can be read, from the names of the directories.
func (d *dataDir) firstVoter() ids.Node {
	if voters := d.voters(); len(voters) > 0 {
		return voters[0]
	}
	controllers := slices.DeleteFunc(slices.Clone(d.nodes), func(n *node) bool { return !n.isController() })
	switch first := d.nodes[0]; {
	case len(controllers) > 0:
		return *controllers[0].id
	case first.dir.Path == d.root && first.id != nil: // This broker ran alone before the others were added.
		return *first.id
	}
	return datadir.FirstControllerID
}

func (n *node) isController() bool {
	return n.id != nil && filepath.Base(n.dir.Path) == datadir.ControllerDir(*n.id)
}

func (d *dataDir) metadataLossFault(loss *metadataLoss) Fault {
	remedy := d.remedy(&loss.voter, Step{Action: SalvageMetadata}, "", lossOfSalvage(loss.base.log.LastIndex()))
	return Fault{d.root, metadataSubject, loss.cause, []Remedy{remedy}}
}

// planAfterMetadataLoss salvages the voter's metadata. The other nodes are not changed, and can then copy it.
func (d *dataDir) planAfterMetadataLoss(loss *metadataLoss, step Step) (change, error) {
	if step.Action != SalvageMetadata || d.chosen != nil && *d.chosen != loss.voter {
		return nil, fmt.Errorf("%s: first use --node %d --%s", loss.cause, loss.voter, SalvageMetadata)
	}
	if i := slices.IndexFunc(d.nodes, func(n *node) bool { return n.id == nil }); i >= 0 {
		return nil, fmt.Errorf("no file in %s says whose it is: put its identity back", d.nodes[i].dir.Path)
	}
	voter, err := d.voterNode(loss.voter)
	if err != nil {
		return nil, err
	}
	owner := voter.nextIdentity()
	if loss.base.log.Readable() {
		_, owner.ClusterID = loss.base.log.Writer()
	}
	for _, n := range d.nodes {
		owner.ClusterID = cmp.Or(owner.ClusterID, n.dir.ClusterID)
	}
	return d.planFromLogs(step, voter, owner, loss.base, d.nodes)
}
