package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/cli/control"
	"github.com/kserve-broker/kserve/internal/state/backup"
)

// Backup is the command kserve backup.
type Backup struct {
	storeFlags
	Keep     *int  `placeholder:"N" help:"Afterwards delete all but the newest N generations (default: delete nothing)."`
	TakeOver *int  `placeholder:"N" help:"Go on after generation N, although the data directory was moved or put back since."`
	GiveUp   []int `placeholder:"N" help:"Let --keep delete generation N, although it has records that the cluster has lost."`
	cli.Connection
	HTTP  string `group:"Connection" name:"http" placeholder:"ADDR" env:"KSERVE_HTTP" help:"The HTTP address of any process of the cluster (default: 127.0.0.1:9080)."`
	Token string `group:"Connection" placeholder:"TOKEN" env:"KSERVE_HTTP_TOKEN" help:"Its token, if it needs one (default on loopback: the one in ./kserve-data/http-token)."`
}

// Help is shown by kong.
func (*Backup) Help() string {
	return `Copies topics, settings, records, group offsets, users and ACLs. Each run adds a
generation at the URL, and stores only what is new.

Examples:

  kserve backup /mnt/backups/shop --keep 30
  kserve backup hdfs://namenode:8020/backups/shop
  kserve backup s3://backups/shop -b h1:9092 --http h1:9080 --token "$TOKEN"`
}

// Validate is called by kong once it has parsed the flags.
func (c *Backup) Validate() error {
	switch {
	case c.Keep != nil && *c.Keep < 1:
		return errors.New("--keep must be at least 1: leave it out to keep every generation")
	case c.TakeOver != nil && *c.TakeOver < 1:
		return errors.New("--take-over needs the number of the newest generation, which kserve restore --list shows")
	}
	return nil
}

// Run adds a generation to the backup.
func (c *Backup) Run(streams cli.Streams) error {
	server := &control.Client{BootstrapServer: strings.Join(c.BootstrapServer, ","), HTTP: c.HTTP, Token: c.Token}
	options := backup.Options{Keep: cli.OrZero(c.Keep), TakeOver: cli.OrZero(c.TakeOver), GiveUp: c.GiveUp}
	return c.RunUntilInterrupted(streams, func(ctx context.Context, s *cli.Session) error {
		if err := server.Confirm(); err != nil {
			return err
		}
		var taken backup.Taken
		source := backup.Source{Client: s.Client, Exporter: server, Timeout: c.Timeout}
		if err := c.use(ctx, streams.Err, func(store objstore.Store, progress *backup.Progress) (err error) {
			taken, err = backup.Take(ctx, source, store, options, progress)
			return err
		}); err != nil {
			return err
		}
		lines := []string{fmt.Sprintf("backed up %s; %s were new", contentsInWords(taken.Summary), sizeInWords(taken.CopiedBytes))}
		if len(taken.Pruned) > 0 {
			lines = append(lines, "deleted generations: "+strings.Trim(fmt.Sprint(taken.Pruned), "[]"))
		}
		for _, number := range taken.Spared {
			lines = append(lines, fmt.Sprintf("generation %d may have the last copy of lost records, so --keep spares it: "+
				"once you do not need them, add --give-up %[1]d", number))
		}
		return printLines(streams.Out, c.JSON, taken, slices.Concat(lines, lossesInWords(taken.Summary), taken.Notes)...)
	})
}
