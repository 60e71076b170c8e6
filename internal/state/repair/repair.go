// Package repair checks a stopped data directory, and carries out the repairs that the operator names.
//
// Whatever a repair cuts or replaces is first put into the node's set-aside folder. Its first change withdraws
// the node's clean stop, so that the controller trusts none of the node's replicas until they have been compared
// with the others. A repair that is cut short leaves the fault in place, and can be run again.
//
// It is part of the broker's insides and may change in any release.
package repair

import (
	"context"
	"errors"
	"fmt"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
)

// An Action is a repair. Its value is the name of its flag.
type Action string

// Cut and SetAside act on one partition, and the others on a node.
const (
	// Cut truncates a partition's damaged log where the damage begins.
	Cut Action = "cut"
	// SetAside takes a replica away, so that the broker copies it again.
	SetAside Action = "set-aside"
	// RefetchMetadata has a node copy the metadata from the others again, as a new member of the quorum.
	RefetchMetadata Action = "refetch-metadata"
	// SalvageMetadata has a single node go on with what is left of its metadata, and with the topics that it has logs
	// of.
	SalvageMetadata Action = "salvage-metadata"
	// RebuildVoter gives the only voter the newest metadata that the brokers have.
	RebuildVoter Action = "rebuild-voter"
	// RestoreIdentity writes the identity file again, from the metadata.
	RestoreIdentity Action = "restore-identity"
	// ResetCheckpoint replaces a damaged checkpoint. The next start reads in full the logs whose entries were lost.
	ResetCheckpoint Action = "reset-checkpoint"
)

// A Step is an action, and the directory name of the partition that it acts on, if any.
type Step struct {
	Action    Action
	Partition string
}

// String returns the step's flag, quoted for a shell, because a stray directory may have any name.
func (s Step) String() string {
	if s.Partition == "" {
		return "--" + string(s.Action)
	}
	return fmt.Sprintf("--%s=%s", s.Action, config.ShellWord(s.Partition))
}

// Request says what to check and what to repair.
type Request struct {
	FS vfs.FS
	// Dir is a node's data directory, or that of a process with several nodes.
	Dir string
	// Node is the node that the steps act on. It may be nil if the directory has only one.
	Node *ids.Node
	// From are data directories of the cluster's brokers, or copies of them. They are only read.
	From []string
	// Lost names voters of other processes whose directories are gone. If it is set, [RebuildVoter] acts on a surviving
	// voter.
	Lost []ids.Node
	// Store is the tier's object store, or nil. [SalvageMetadata] reads it to find the segments that lost metadata had
	// listed.
	Store objstore.Store
	// With no Steps, nothing is changed.
	Steps []Step
}

// Report is the outcome of a run. Its JSON form is offered to users.
type Report struct {
	// Done says what was changed.
	Done  []string     `json:"done"`
	Nodes []NodeReport `json:"nodes"`
	// Faults lists the faults that remain after the steps.
	Faults []Fault `json:"faults"`
	// Notes describe findings that need no repair.
	Notes []string `json:"notes"`
}

// NodeReport says what was checked of one node.
type NodeReport struct {
	// Node is nil if no file says which node the directory belongs to.
	Node     *ids.Node `json:"node"`
	Dir      string    `json:"dir"`
	Logs     int       `json:"logs"`
	Bytes    int64     `json:"bytes"`
	SetAside []string  `json:"set_aside"`
}

// Fault is something that keeps a node or a replica from running.
type Fault struct {
	Dir string `json:"dir"`
	// Subject is "identity", "metadata", "checkpoint" or a partition.
	Subject string `json:"subject"`
	Cause   string `json:"cause"`
	// Remedies lists the ways to repair the fault, the usual one first.
	Remedies []Remedy `json:"remedies"`
}

// Remedy is one way to repair a fault.
type Remedy struct {
	// When is the condition under which the remedy is the right one, or "".
	When    string `json:"when"`
	Command string `json:"command"`
	GivesUp string `json:"gives_up"`
}

// Run locks the directory, carries out the steps, and reports the faults that are left. It changes nothing
// unless every step is possible. After an error, the report says what was done until then.
func Run(ctx context.Context, r Request) (report Report, err error) {
	report = Report{Done: []string{}, Nodes: []NodeReport{}, Faults: []Fault{}, Notes: []string{}}
	d, err := openDataDir(r)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, d.close()) }()
	if err := d.examine(ctx); err != nil {
		return report, err
	}
	changes, err := d.plan(r.Steps)
	if err != nil {
		return report, err
	}
	for _, change := range changes {
		done, err := change()
		if err != nil {
			return report, fmt.Errorf("%w: nothing is lost, so remove the cause and run the same command again", err)
		}
		report.Done = append(report.Done, done...)
	}
	return report, d.diagnose(&report)
}
