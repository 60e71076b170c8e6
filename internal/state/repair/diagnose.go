package repair

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/setaside"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/node/datadir"
	"github.com/kserve-broker/kserve/log"
)

const (
	identitySubject   = "identity"
	metadataSubject   = "metadata"
	checkpointSubject = "checkpoint"
)

// diagnose adds the nodes and their faults to the report.
func (s *dataDir) diagnose(report *Report) error {
	outlived, err := s.findMetadataLoss()
	if err != nil {
		return err
	}
	stranding := s.lostVoter()
	if outlived != nil {
		report.Faults = append(report.Faults, s.metadataLossFault(outlived))
	} else if stranding != nil {
		dir := s.root
		if n := s.node(stranding.Voter); n != nil {
			dir = n.dir.Path
		} else if s.nested {
			dir = filepath.Join(s.root, datadir.ControllerDir(stranding.Voter))
		}
		report.Faults = append(report.Faults, Fault{dir, metadataSubject, stranding.Cause, []Remedy{s.rebuildRemedy(&stranding.Voter)}})
	}
	for _, n := range s.nodes {
		aside, err := setaside.List(s.fs, n.dir.Path)
		if err != nil {
			return err
		}
		summary := NodeReport{Node: n.id, Dir: n.dir.Path, SetAside: append([]string{}, aside...)}
		if outlived == nil && (stranding == nil || s.node(stranding.Voter) != n) {
			if err := s.diagnoseMetadata(n, report); err != nil {
				return err
			}
		}
		for _, e := range n.logs.Logs {
			summary.Logs++
			summary.Bytes += e.Bytes
			s.diagnoseLog(n, e, report)
		}
		// Without a clean stop, a node may have ended before it first saved the checkpoint.
		if damage := n.logs.Checkpoint; damage != nil && (!errors.Is(damage, fs.ErrNotExist) || n.dir.CleanStopEpoch() > 0) {
			remedy := s.remedy(n.id, Step{Action: ResetCheckpoint}, "once no log of this node is damaged",
				"no record; the next start reads logs in full")
			report.Faults = append(report.Faults, Fault{n.dir.Path, checkpointSubject, damage.Fault(), []Remedy{remedy}})
		}
		report.Nodes = append(report.Nodes, summary)
	}
	return nil
}

func (s *dataDir) remedy(id *ids.Node, step Step, when, givesUp string) Remedy {
	command := config.RepairLine(s.root)
	switch {
	case id == nil:
		command += " --node ID"
	case s.nested || !s.nodes[0].identified():
		command += fmt.Sprint(" --node ", *id)
	}
	return Remedy{When: when, Command: command + " " + step.String(), GivesUp: givesUp}
}

func (s *dataDir) rebuildRemedy(id *ids.Node) Remedy {
	remedy := s.remedy(id, Step{Action: RebuildVoter}, "", "the changes of the metadata that no broker had received")
	if !s.nested {
		remedy.Command += " --from COPY_OF_A_BROKERS_DATA_DIR"
	}
	return remedy
}

func (s *dataDir) diagnoseMetadata(n *node, report *Report) error {
	cause, err := n.metadataFault()
	if err != nil {
		return err
	}
	if n.dir.Fault != nil && n.owner() != (quorum.Owner{}) {
		remedy := s.remedy(n.id, Step{Action: RestoreIdentity}, "", "nothing")
		report.Faults = append(report.Faults, Fault{n.dir.Path, identitySubject, n.dir.Fault.Cause, []Remedy{remedy}})
	}
	if cause == "" {
		cause = s.divergence(n)
	}
	if cause == "" {
		return nil
	}
	refetch := s.remedy(n.id, Step{Action: RefetchMetadata}, "if most of the voters have their metadata",
		"nothing; the node keeps its logs, and copies the metadata from the others")
	salvage := s.remedy(n.id, Step{Action: SalvageMetadata}, "", lossOfSalvage(n.log.LastIndex()))
	rebuild := s.rebuildRemedy(n.id)
	remedies := map[quorum.Role][]Remedy{quorum.Alone: {salvage}, quorum.SoleVoter: {rebuild}, quorum.Dependent: {refetch}}[s.role(n)]
	if remedies == nil {
		salvage.When, rebuild.When = "if the node is alone", "if it is the only voter of several nodes"
		remedies = []Remedy{salvage, refetch, rebuild}
	}
	report.Faults = append(report.Faults, Fault{n.dir.Path, metadataSubject, cause, remedies})
	return nil
}

// lossOfSalvage says what is given up by going on from an entry of the metadata.
func lossOfSalvage(last uint64) string {
	return fmt.Sprintf("the changes of the metadata after entry %d: settings, ACLs, users, quotas, "+
		"and partitions without records; topics with logs come back, and retention is switched off. If a topic is tiered, "+
		"add --set remote.log.storage.url=URL: without it, records that are only in the tier stay in the store, but cannot be read", last)
}

// role returns a node's role, by the cluster's newest metadata if that is in view.
func (s *dataDir) role(n *node) quorum.Role {
	newest := quorum.Newest(s.stoppedNodes())
	switch {
	case !s.nested || newest == nil:
		return n.log.Role()
	case n.id != nil && slices.Equal(newest.Voters(), []ids.Node{*n.id}):
		return quorum.SoleVoter
	}
	return quorum.Dependent
}

// divergence returns why the only voter would refuse a node of the same process, or "".
func (s *dataDir) divergence(n *node) string {
	i := slices.IndexFunc(s.nodes, func(voter *node) bool { return s.role(voter) == quorum.SoleVoter })
	if !s.nested || i < 0 || n.image == nil || s.nodes[i].image == nil {
		return ""
	}
	voter := s.nodes[i]
	if !voter.log.SameCluster(n.log) {
		return fmt.Sprintf("its metadata is that of another cluster than voter %d's", *voter.id)
	}
	former := slices.DeleteFunc(slices.Clone(s.nodes), func(other *node) bool {
		return other == voter || other.image == nil || other.id == nil || !slices.Contains(other.log.Voters(), *other.id)
	})
	if slices.Contains(former, n) && 2*len(former) > len(n.log.Voters()) {
		return fmt.Sprintf("its metadata is from before node %d became the only voter, and it could elect another", *voter.id)
	}
	if voter.lacks(n.metadataCopy) && s.lostVoter() == nil {
		return fmt.Sprintf("its metadata has another history than that of voter %d", *voter.id)
	}
	return ""
}

func (s *dataDir) diagnoseLog(n *node, e *log.Examined, report *Report) {
	if e.Damage == nil {
		if e.SoundBytes < e.Bytes {
			report.Notes = append(report.Notes, fmt.Sprintf("%s ends in %d bytes that were never synced and are torn; the next start cuts them",
				filepath.Join(n.dir.Path, e.Name), e.Bytes-e.SoundBytes))
		}
		return
	}
	r := s.replicasOf(n, e)
	if e.Missing && (r.mayCopy() || r.unassigned) {
		if !r.unassigned {
			report.Notes = append(report.Notes, filepath.Join(n.dir.Path, e.Name)+" is missing; the broker copies it once another replica "+
				"leads. If none does, they lack committed records: put the directory back, or give those up with kserve topics elect --unclean")
		}
		return
	}
	cut := s.remedy(n.id, Step{Cut, e.Name}, "", lossOfCut(r.logToCut(e)))
	aside := s.remedy(n.id, Step{SetAside, e.Name}, "", "nothing that another replica has; the broker copies the log again")
	var remedies []Remedy
	switch {
	case r.unassigned:
		aside.GivesUp = "nothing; the partition is not assigned to this node"
		remedies = []Remedy{aside}
	case !r.mayCopy():
		remedies = []Remedy{cut}
	case r.hasWholeCopy:
		remedies = []Remedy{aside}
	default:
		aside.When, cut.When = "if another replica is whole", "if none is"
		remedies = []Remedy{aside, cut}
	}
	report.Faults = append(report.Faults, Fault{n.dir.Path, e.Name, e.Damage.Fault(), remedies})
}

// lossOfCut says what a cut gives up.
func lossOfCut(e *log.Examined) string {
	var front string
	if e.First > e.Start {
		front = fmt.Sprintf("offsets %d to %d, whose segments are missing", e.Start, e.First-1)
	}
	if e.End >= e.Reached && e.SoundBytes == e.Bytes {
		if front == "" {
			return "no record"
		}
		return front
	}
	back := fmt.Sprintf("the records from offset %d on", e.End)
	if e.Reached > e.End {
		back = fmt.Sprintf("offsets %d to %d", e.End, e.Reached-1)
	}
	back += fmt.Sprintf(" (%d bytes on disk), and new records reuse these offsets", e.Bytes-e.SoundBytes)
	if front == "" {
		return back
	}
	return front + ", and " + back
}
