package repair

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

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
func (d *dataDir) diagnose(report *Report) error {
	loss, err := d.findMetadataLoss()
	if err != nil {
		return err
	}
	lost := d.lostVoter()
	if loss != nil {
		report.Faults = append(report.Faults, d.metadataLossFault(loss))
	} else if lost != nil {
		dir := d.root
		if n := d.node(lost.Voter); n != nil {
			dir = n.dir.Path
		} else if d.nested {
			dir = filepath.Join(d.root, datadir.ControllerDir(lost.Voter))
		}
		report.Faults = append(report.Faults, Fault{dir, metadataSubject, lost.Cause, []Remedy{d.rebuildRemedy(&lost.Voter)}})
	}
	for _, n := range d.nodes {
		aside, err := setaside.List(d.fs, n.dir.Path)
		if err != nil {
			return err
		}
		summary := NodeReport{Node: n.id, Dir: n.dir.Path, SetAside: append([]string{}, aside...)}
		if loss == nil && (lost == nil || d.node(lost.Voter) != n) {
			if err := d.diagnoseMetadata(n, report); err != nil {
				return err
			}
		}
		for _, e := range n.logs.Logs {
			summary.Logs++
			summary.Bytes += e.Bytes
			d.diagnoseLog(n, e, report)
		}
		// A missing checkpoint is no fault after a crash, because the node may have died before it first saved one.
		if damage := n.logs.Checkpoint; damage != nil && (!errors.Is(damage, fs.ErrNotExist) || n.dir.CleanStopEpoch() > 0) {
			remedy := d.remedy(n.id, Step{Action: ResetCheckpoint}, "once no log of this node is damaged",
				"no record; the next start reads logs in full")
			report.Faults = append(report.Faults, Fault{n.dir.Path, checkpointSubject, damage.Fault(), []Remedy{remedy}})
		}
		report.Nodes = append(report.Nodes, summary)
	}
	return nil
}

func (d *dataDir) remedy(id *ids.Node, step Step, when, givesUp string) Remedy {
	command := config.RepairLine(d.root)
	switch {
	case id == nil:
		command += " --node ID"
	case d.nested || !d.nodes[0].identified():
		command += fmt.Sprint(" --node ", *id)
	}
	return Remedy{When: when, Command: command + " " + step.String(), GivesUp: givesUp}
}

func (d *dataDir) rebuildRemedy(id *ids.Node) Remedy {
	remedy := d.remedy(id, Step{Action: RebuildVoter}, "", "the changes of the metadata that no broker had received")
	if !d.nested {
		remedy.Command += " --from COPY_OF_A_BROKERS_DATA_DIR"
	}
	return remedy
}

func (d *dataDir) diagnoseMetadata(n *node, report *Report) error {
	cause, err := n.metadataFault()
	if err != nil {
		return err
	}
	if n.dir.Fault != nil && n.owner() != (quorum.Owner{}) {
		remedy := d.remedy(n.id, Step{Action: RestoreIdentity}, "", "nothing")
		report.Faults = append(report.Faults, Fault{n.dir.Path, identitySubject, n.dir.Fault.Cause, []Remedy{remedy}})
	}
	if cause == "" {
		cause = d.divergence(n)
	}
	if cause == "" {
		return nil
	}
	refetch := d.remedy(n.id, Step{Action: RefetchMetadata}, "if most of the voters have their metadata",
		"nothing; the node keeps its logs, and copies the metadata from the others")
	salvage := d.remedy(n.id, Step{Action: SalvageMetadata}, "", lossOfSalvage(n.log.LastIndex()))
	rebuild := d.rebuildRemedy(n.id)
	remedies := map[quorum.Role][]Remedy{quorum.Alone: {salvage}, quorum.SoleVoter: {rebuild}, quorum.Dependent: {refetch}}[d.role(n)]
	if remedies == nil {
		salvage.When, rebuild.When = "if the node is alone", "if it is the only voter of several nodes"
		remedies = []Remedy{salvage, refetch, rebuild}
	}
	report.Faults = append(report.Faults, Fault{n.dir.Path, metadataSubject, cause, remedies})
	return nil
}

// lossOfSalvage says what is given up if the metadata ends with the given entry.
func lossOfSalvage(last uint64) string {
	return fmt.Sprintf("the changes of the metadata after entry %d: settings, ACLs, users, quotas, "+
		"and partitions without records; topics with logs come back, and retention is switched off. If a topic is tiered, "+
		"add --set remote.log.storage.url=URL: without it, records that are only in the tier stay in the store, but cannot be read", last)
}

// role returns a node's role in the quorum. If the directory holds the whole cluster, it goes by the newest metadata.
func (d *dataDir) role(n *node) quorum.Role {
	newest := quorum.Newest(d.stoppedNodes())
	switch {
	case !d.nested || newest == nil:
		return n.log.Role()
	case n.id != nil && slices.Equal(newest.Voters(), []ids.Node{*n.id}):
		return quorum.SoleVoter
	}
	return quorum.Dependent
}

// divergence returns why the only voter would refuse the metadata of another node in the same process, or "".
func (d *dataDir) divergence(n *node) string {
	i := slices.IndexFunc(d.nodes, func(voter *node) bool { return d.role(voter) == quorum.SoleVoter })
	if !d.nested || i < 0 || n.image == nil || d.nodes[i].image == nil {
		return ""
	}
	voter := d.nodes[i]
	if !voter.log.SameCluster(n.log) {
		return fmt.Sprintf("its metadata is that of another cluster than voter %d's", *voter.id)
	}
	former := slices.DeleteFunc(slices.Clone(d.nodes), func(other *node) bool {
		return other == voter || other.image == nil || other.id == nil || !slices.Contains(other.log.Voters(), *other.id)
	})
	if slices.Contains(former, n) && 2*len(former) > len(n.log.Voters()) {
		return fmt.Sprintf("its metadata is from before node %d became the only voter, and it could elect another", *voter.id)
	}
	if voter.lacks(n.metadataCopy) && d.lostVoter() == nil {
		return fmt.Sprintf("its metadata has another history than that of voter %d", *voter.id)
	}
	return ""
}

func (d *dataDir) diagnoseLog(n *node, e *log.Findings, report *Report) {
	if e.Damage == nil {
		if e.IntactBytes < e.Bytes {
			report.Notes = append(report.Notes, fmt.Sprintf("%s ends in %d bytes that were never synced and are torn; "+
				"the next start cuts them",
				filepath.Join(n.dir.Path, e.Name), e.Bytes-e.IntactBytes))
		}
		return
	}
	r := d.replicasOf(n, e)
	if e.Missing && (r.mayCopy() || r.unassigned) {
		if !r.unassigned {
			report.Notes = append(report.Notes, filepath.Join(n.dir.Path, e.Name)+" is missing; the broker copies it once another replica "+
				"leads. If none does, they lack committed records: "+
				"put the directory back, or give those up with kserve topics elect --unclean")
		}
		return
	}
	cut := d.remedy(n.id, Step{Cut, e.Name}, "", lossOfCut(r.logToCut(e)))
	aside := d.remedy(n.id, Step{SetAside, e.Name}, "", "nothing that another replica has; the broker copies the log again")
	remedies := []Remedy{aside}
	switch {
	case r.unassigned:
		remedies[0].GivesUp = "nothing; the partition is not assigned to this node"
	case !r.mayCopy():
		remedies = []Remedy{cut}
	case !r.hasWholeCopy:
		aside.When, cut.When = "if another replica is whole", "if none is"
		remedies = []Remedy{aside, cut}
	}
	report.Faults = append(report.Faults, Fault{n.dir.Path, e.Name, e.Damage.Fault(), remedies})
}

// lossOfCut says what a cut gives up.
func lossOfCut(e *log.Findings) string {
	var lost []string
	if e.First > e.Start {
		lost = append(lost, fmt.Sprintf("offsets %d to %d, whose segments are missing", e.Start, e.First-1))
	}
	details := fmt.Sprintf("(%d bytes on disk), and new records reuse these offsets", e.Bytes-e.IntactBytes)
	if e.Reached > e.End {
		lost = append(lost, fmt.Sprintf("offsets %d to %d %s", e.End, e.Reached-1, details))
	} else if e.IntactBytes != e.Bytes {
		lost = append(lost, fmt.Sprintf("the records from offset %d on %s", e.End, details))
	}
	return cmp.Or(strings.Join(lost, ", and "), "no record")
}
