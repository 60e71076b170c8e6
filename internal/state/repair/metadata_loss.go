package repair

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

// metadataLoss says that the logs of a process with several nodes have outlived every copy of its metadata. No node
// can then give the others what they lack, so the first voter's metadata is salvaged as a lone node's is.
type metadataLoss struct {
	voter ids.Node
	// base is the newest metadata that is left, which may be empty.
	base  metadataCopy
	cause string
}

// findMetadataLoss returns nil if some node has metadata that explains all the logs.
func (s *dataDir) findMetadataLoss() (*metadataLoss, error) {
	if !s.nested || len(s.nodes) == 0 || len(s.copies) > 0 {
		return nil, nil
	}
	o := &metadataLoss{voter: s.firstVoter(), base: metadataCopy{log: new(quorum.Stored), image: metadata.Empty()}}
	newest := quorum.Newest(s.stoppedNodes())
	anySound, anyDamaged := false, false
	for _, n := range s.nodes {
		if n.log == newest {
			o.base = n.metadataCopy
		}
		cause, err := n.metadataFault()
		if err != nil {
			return nil, err
		}
		anySound = anySound || cause == "" && n.image != nil
		anyDamaged = anyDamaged || cause != ""
	}
	for _, n := range s.nodes {
		if traces := n.evidence(); traces.Entry > o.base.log.LastIndex() && (n.image == nil || n.log.SameCluster(o.base.log)) {
			o.cause = fmt.Sprintf("no node's metadata has entry %d, with which %s was written",
				traces.Entry, filepath.Join(n.dir.Path, traces.File))
			return o, nil
		}
	}
	if anySound || !anyDamaged {
		return nil, nil
	}
	o.cause = "the metadata of every node is damaged, missing or older than the rest of its directory"
	return o, nil
}

// firstVoter goes by the newest metadata or, if none can be read, by the names of the directories.
func (s *dataDir) firstVoter() ids.Node {
	if voters := s.voters(); len(voters) > 0 {
		return voters[0]
	}
	controllers := slices.DeleteFunc(slices.Clone(s.nodes), func(n *node) bool { return !n.isController() })
	switch first := s.nodes[0]; {
	case len(controllers) > 0:
		return *controllers[0].id
	case first.dir.Path == s.root && first.id != nil: // a broker that first ran alone
		return *first.id
	}
	return datadir.FirstControllerID
}

func (n *node) isController() bool {
	return n.id != nil && filepath.Base(n.dir.Path) == datadir.ControllerDir(*n.id)
}

func (s *dataDir) metadataLossFault(o *metadataLoss) Fault {
	remedy := s.remedy(&o.voter, Step{Action: SalvageMetadata}, "", lossOfSalvage(o.base.log.LastIndex()))
	return Fault{s.root, metadataSubject, o.cause, []Remedy{remedy}}
}

// planAfterMetadataLoss salvages the voter's metadata. The other nodes are left as they are, and can then copy it.
func (s *dataDir) planAfterMetadataLoss(o *metadataLoss, step Step) (change, error) {
	if step.Action != SalvageMetadata || s.chosen != nil && *s.chosen != o.voter {
		return nil, fmt.Errorf("%s: first use --node %d --%s", o.cause, o.voter, SalvageMetadata)
	}
	if i := slices.IndexFunc(s.nodes, func(n *node) bool { return n.id == nil }); i >= 0 {
		return nil, fmt.Errorf("no file in %s says whose it is: put its identity back", s.nodes[i].dir.Path)
	}
	voter, err := s.voterNode(o.voter)
	if err != nil {
		return nil, err
	}
	owner := voter.nextIdentity()
	if o.base.log.Readable() {
		_, owner.ClusterID = o.base.log.Writer()
	}
	for _, n := range s.nodes {
		owner.ClusterID = cmp.Or(owner.ClusterID, n.dir.ClusterID)
	}
	owner.ClusterID = cmp.Or(owner.ClusterID, metadata.NewUUID().String())
	sequel := newRecovery(o.base.image, voter, s.nodes...)
	sequel.adoptTopics()
	if err := sequel.salvageTiers(s.store); err != nil {
		return nil, err
	}
	sequel.suspendDeletion()
	return voter.planSoleVoter(step, owner, o.base, sequel)
}
