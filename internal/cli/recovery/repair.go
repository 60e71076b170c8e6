package recovery

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/cli/serveflags"
	"github.com/kserve-broker/kserve/internal/state/repair"
)

// Repair is the command kserve repair.
type Repair struct {
	DataDir *string   `placeholder:"DIR" help:"The stopped data directory (default: the one that kserve would use)."`
	Node    *ids.Node `placeholder:"ID" help:"The node to repair, in a directory that holds several."`
	JSON    bool      `name:"json" help:"Print JSON."`

	Cut             []string `group:"Repairs" placeholder:"PARTITION" sep:"none" help:"Cut a log, such as orders-0, at its damage."`
	SetAside        []string `group:"Repairs" placeholder:"PARTITION" sep:"none" help:"Take a replica away, to be copied again."`
	RefetchMetadata bool     `group:"Repairs" xor:"node" help:"Have a node copy the metadata from the others again. It keeps its logs."`
	SalvageMetadata bool     `group:"Repairs" xor:"node" help:"Go on with what is left of metadata that no node has whole."`
	RebuildVoter    bool     `group:"Repairs" xor:"node" help:"Give a lost or older sole voter the brokers' metadata."`
	From            []string `group:"Repairs" placeholder:"DIR" sep:"none" help:"A copy of a broker's directory, for --rebuild-voter."`
	RestoreIdentity bool     `group:"Repairs" xor:"node" help:"Write a lost or damaged identity file again."`
	ResetCheckpoint bool     `group:"Repairs" xor:"node" help:"Replace a lost or damaged logs.checkpoint."`

	Lost []ids.Node `group:"Repairs" placeholder:"ID" help:"With --rebuild-voter, go on without these voters, if most are lost."`

	Config *string  `group:"Tier" placeholder:"FILE" help:"Read the broker's settings from a properties file."`
	Set    []string `group:"Tier" placeholder:"NAME=VALUE" sep:"none" help:"Set one, such as remote.log.storage.url."`
}

// Help is shown by kong.
func (*Repair) Help() string {
	return `With no repair named, it changes nothing: it reads the whole directory, says what each
repair would give up, and exits with 1 if there is a fault. Whatever a repair cuts or
replaces is kept in the node's set-aside folder. --cut, --set-aside, --from and --lost
may be repeated.

Examples:

  kserve repair --data-dir data
  kserve repair --data-dir data --cut orders-0
  kserve repair --data-dir data --node 2 --set-aside orders-0
  kserve repair --data-dir data --salvage-metadata --set remote.log.storage.url=s3://b/tier
  kserve repair --data-dir data --rebuild-voter --from copy-of-broker2
  kserve repair --data-dir data --rebuild-voter --lost 1,2`
}

// Validate is called by kong once it has parsed the flags.
func (c *Repair) Validate() error {
	switch {
	case c.DataDir != nil && *c.DataDir == "":
		return errors.New("--data-dir is empty: name a directory, or drop the flag")
	case c.Node != nil && *c.Node < 0:
		return errors.New("--node must not be negative")
	case len(c.Lost) > 0 && !c.RebuildVoter:
		return errors.New("--lost goes with --rebuild-voter")
	case (c.Config != nil || len(c.Set) > 0) && !c.SalvageMetadata:
		return errors.New("--config and --set go with --salvage-metadata")
	case len(c.From) > 0 && !c.RebuildVoter && len(c.steps()) > 0:
		return errors.New("--from goes with --rebuild-voter, or with no repair")
	}
	return nil
}

func (c *Repair) steps() (steps []repair.Step) {
	for _, partition := range c.Cut {
		steps = append(steps, repair.Step{Action: repair.Cut, Partition: partition})
	}
	for _, partition := range c.SetAside {
		steps = append(steps, repair.Step{Action: repair.SetAside, Partition: partition})
	}
	// At most one of these is set.
	for action, named := range map[repair.Action]bool{
		repair.RefetchMetadata: c.RefetchMetadata, repair.SalvageMetadata: c.SalvageMetadata, repair.RebuildVoter: c.RebuildVoter,
		repair.RestoreIdentity: c.RestoreIdentity, repair.ResetCheckpoint: c.ResetCheckpoint,
	} {
		if named {
			steps = append(steps, repair.Step{Action: action})
		}
	}
	return steps
}

func (c *Repair) dir() (string, error) {
	if c.DataDir != nil {
		return *c.DataDir, nil
	}
	dir, err := serveflags.UsualDataDir()
	if err != nil {
		return "", fmt.Errorf("name the directory with --data-dir, as the settings do not say which one kserve would use: %w", err)
	}
	return dir, nil
}

// store opens the tier's store, if the settings that a broker would have name one.
func (c *Repair) store(dir string) (objstore.Store, error) {
	node, _, err := (&serveflags.Flags{DataDir: &dir, Config: c.Config, Set: c.Set}).Settings(os.Environ())
	if err != nil || node.Tier.Store.URL == "" {
		return nil, err
	}
	store, err := objstore.Open(node.Tier.Store.URL, vfs.OS(), node.Tier.Store.Options)
	if err != nil {
		return nil, fmt.Errorf("remote.log.storage.url: %w", err)
	}
	return objstore.Retrying(objstore.Watched(store)), nil
}

// Run checks or repairs the directory. It catches no signal, since a repair is safe to kill at any point.
func (c *Repair) Run(streams cli.Streams) error {
	dir, err := c.dir()
	if err != nil {
		return err
	}
	request := repair.Request{FS: vfs.OS(), Dir: dir, Node: c.Node, From: c.From, Lost: c.Lost, Steps: c.steps()}
	if c.SalvageMetadata {
		request.Store, err = c.store(dir)
		if err != nil {
			return err
		}
	}
	if request.Store != nil {
		defer request.Store.Close()
	}
	report, err := repair.Run(context.Background(), request)
	if err != nil && len(report.Done) == 0 {
		return errors.New(visible.JSON(err.Error()))
	}
	err = errors.Join(err, printLines(streams.Out, c.JSON, report, repairInWords(report)...))
	if err == nil && len(request.Steps) == 0 && len(report.Faults) > 0 {
		return fmt.Errorf("nothing was changed; faults: %d", len(report.Faults))
	}
	return err
}

func repairInWords(report repair.Report) (lines []string) {
	add := func(format string, args ...any) {
		lines = append(lines, visible.JSON(fmt.Sprintf(format, args...)))
	}
	for _, done := range report.Done {
		add("%s", done)
	}
	for _, n := range report.Nodes {
		add("checked %s (logs: %d, records: %s)", n.Dir, n.Logs, sizeInWords(n.Bytes))
		if len(n.SetAside) > 0 {
			add("  set aside: %s", strings.Join(n.SetAside, ", "))
		}
	}
	for _, note := range report.Notes {
		add("%s", note)
	}
	for _, fault := range report.Faults {
		add("")
		add("FAULT %s: %s", fault.Subject, fault.Cause)
		for _, remedy := range fault.Remedies {
			add("  %s: %s", strings.TrimSpace("run "+remedy.When), remedy.Command)
			add("  gives up: %s", remedy.GivesUp)
		}
	}
	if len(report.Faults) == 0 && len(report.Nodes) > 0 {
		add("no fault")
	}
	return lines
}
