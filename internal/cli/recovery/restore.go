package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/cli/serveflags"
	"github.com/kserve-broker/kserve/internal/node/datadir"
	"github.com/kserve-broker/kserve/internal/node/fleet"
	"github.com/kserve-broker/kserve/internal/state/backup"
	"github.com/kserve-broker/kserve/security"
)

// Restore is the command kserve restore.
type Restore struct {
	storeFlags
	DataDir           string   `placeholder:"DIR" help:"A new or empty directory for the cluster."`
	Generation        *int     `placeholder:"N" help:"Take this generation (default: the newest)."`
	Brokers           *int     `placeholder:"N" help:"Restore for kserve --brokers N (default: 1)."`
	Controllers       *int     `placeholder:"N" help:"Restore for kserve --controllers N (default: 1, or none for one broker)."`
	Voters            *string  `placeholder:"LIST" help:"Restore for separate processes with these voters, each a broker, into DIR/node<ID>."`
	ReplicationFactor *int     `placeholder:"N" help:"Give every topic N replicas (default: as many as it had, at most one for each broker)."`
	TopicConfig       []string `placeholder:"NAME=VALUE" sep:"none" help:"Set this on every topic, such as retention.ms=-1. May be repeated."`
	AllowExpired      bool     `help:"Restore even records that retention will delete as soon as the cluster starts."`
	List              bool     `help:"Only list the generations."`
	Check             bool     `help:"Only verify the generation, and write nothing."`
	JSON              bool     `name:"json" help:"Print JSON."`

	target backup.Target
}

// Help is shown by kong.
func (*Restore) Help() string {
	return `Verifies one generation, and then writes a new cluster with the same offsets. No broker
runs meanwhile: start kserve on the directory afterwards.

Examples:

  kserve restore /mnt/backups/shop --data-dir data --brokers 3
  kserve restore s3://backups/shop --list
  kserve restore hdfs://namenode:8020/backups/shop --generation 12 --check`
}

// Validate is called by kong once it has parsed the flags.
func (c *Restore) Validate() (err error) {
	switch {
	case c.List && (c.Check || c.DataDir != "" || c.Generation != nil):
		return errors.New("--list shows every generation and does nothing else: drop it, or --data-dir, --check and --generation")
	case !c.List && c.Check == (c.DataDir != ""):
		return errors.New("give either --data-dir or --check, or --list")
	case c.Generation != nil && *c.Generation < 1:
		return errors.New("--generation must be at least 1: --list shows those that there are")
	case c.Voters != nil && (c.Brokers != nil || c.Controllers != nil):
		return errors.New("--brokers and --controllers are for a cluster in one process, and --voters for one of several: " +
			"drop one or the other")
	}
	c.target = backup.Target{
		FS: vfs.OS(), Dir: c.DataDir, ReplicationFactor: cli.OrZero(c.ReplicationFactor),
		TopicConfigs: config.Overrides{}, AllowExpired: c.AllowExpired,
	}
	c.target.Nodes, err = c.nodeSlots()
	if err != nil {
		return err
	}
	brokers := 0
	for _, slot := range c.target.Nodes {
		if slot.Broker {
			brokers++
		}
	}
	if n := c.ReplicationFactor; n != nil && (*n < 1 || *n > brokers) {
		return fmt.Errorf("--replication-factor must be between 1 and the number of brokers, %d", brokers)
	}
	for _, pair := range c.TopicConfig {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return fmt.Errorf("--topic-config must be NAME=VALUE, not %q", pair)
		}
		c.target.TopicConfigs[strings.TrimSpace(name)] = value
	}
	if err := config.ValidateTopicOfAnyRelease(c.target.TopicConfigs); err != nil {
		return fmt.Errorf("--topic-config: %w", err)
	}
	return nil
}

// nodeSlots returns the nodes that kserve serve will run when it is given the same flags.
func (c *Restore) nodeSlots() (slots []datadir.NodeSlot, _ error) {
	serve := serveflags.Flags{Brokers: c.Brokers, Controllers: c.Controllers, Voters: c.Voters}
	if err := serve.Validate(); err != nil {
		return nil, err
	}
	node, _, err := security.Load(serve.Values())
	if err != nil {
		return nil, err
	}
	if c.Voters == nil {
		return fleet.NodeSlots(node.ID, cli.OrZero(c.Brokers), cli.OrZero(c.Controllers))
	}
	for _, v := range node.Voters {
		slots = append(slots, datadir.NodeSlot{ID: v.ID, Broker: true, Votes: true, Dir: fmt.Sprint("node", v.ID)})
	}
	return slots, nil
}

// Run lists, verifies or restores a backup.
func (c *Restore) Run(streams cli.Streams) error {
	ctx, stop := cli.UntilInterrupted(context.Background())
	defer stop()
	var (
		done backup.Restored
		list []backup.Listed
	)
	if err := c.use(ctx, streams.Err, func(store objstore.Store, progress *backup.Progress) (err error) {
		switch {
		case c.List:
			list, err = backup.List(ctx, store)
		case c.Check:
			done.Summary, err = backup.Verify(ctx, store, cli.OrZero(c.Generation), progress)
		default:
			done, err = backup.Restore(ctx, store, cli.OrZero(c.Generation), c.target, progress)
		}
		return err
	}); err != nil {
		return errors.New(visible.JSON(strings.ReplaceAll(err.Error(), "\n", "; ")))
	}
	if c.List {
		return cli.Print(streams.Out, c.JSON, map[string]any{"generations": list}, listInWords(list))
	}
	losses := lossesInWords(done.Summary)
	if c.Check {
		return printLines(streams.Out, c.JSON, done.Summary,
			slices.Insert(losses, 0, "the backup is whole: "+contentsInWords(done.Summary))...)
	}
	lines := slices.Concat([]string{"restored " + contentsInWords(done.Summary)}, losses, done.Notes)
	if n := done.AbortedTransactions; n > 0 {
		lines = append(lines, fmt.Sprintf("open transactions are aborted (markers: %d)", n))
	}
	return printLines(streams.Out, c.JSON, done, append(lines, c.nextStep())...)
}

func listInWords(list []backup.Listed) string {
	rows := cli.NewTable("GENERATION", "TAKEN", "TOPICS", "PARTITIONS", "GROUPS", "RECORDS", "SIZE", "NOTE")
	for _, g := range list {
		if g.Error != "" {
			rows.Add(cli.Number(g.Generation), "", "", "", "", "", "", g.Error)
			continue
		}
		var notes []string
		for _, l := range g.Losses {
			notes = append(notes, fmt.Sprintf("has lost records that generation %d has", l.Generation))
		}
		slices.Sort(notes)
		rows.Add(cli.Number(g.Generation), g.Began.Format(time.RFC3339), cli.Number(g.Topics), cli.Number(g.Partitions),
			cli.Number(g.Groups), cli.Number(g.Records), sizeInWords(g.Bytes), strings.Join(slices.Compact(notes), "; "))
	}
	return rows.String()
}

func (c *Restore) nextStep() string {
	if c.Voters != nil {
		return "move each node<ID> in " + cli.AsOneWord(c.DataDir) +
			" to its host, and start it with: kserve --node-id ID --data-dir node<ID> --voters ..."
	}
	step := "start it with: kserve " + visible.JSON(config.DataDirFlag(c.DataDir))
	if n := cmp.Or(cli.OrZero(c.Brokers), 1); n > 1 {
		step += fmt.Sprint(" --brokers ", n)
	}
	if c.Controllers != nil {
		step += fmt.Sprint(" --controllers ", *c.Controllers)
	}
	return step
}
