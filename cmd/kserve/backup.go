package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/objstore/s3"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/state/backup"
)

const (
	progressInterval = 2 * time.Second
	maxLossLines     = 10
)

// storeFlags say where a backup is kept.
type storeFlags struct {
	URL                string `arg:"" name:"URL" help:"A directory, ${store_urls}."`
	S3Endpoint         string `group:"S3" name:"s3-endpoint" placeholder:"URL" help:"The S3 server (default: AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or Amazon's)."`
	S3Region           string `group:"S3" name:"s3-region" placeholder:"NAME" help:"The bucket's region (default: AWS_REGION, or what the server says)."`
	S3PathStyle        *bool  `group:"S3" name:"s3-path-style" help:"Name the bucket in the path; with =false, in the host (default: in the path, but for the large clouds)."`
	S3InstanceMetadata bool   `group:"S3" name:"s3-instance-metadata" help:"Ask the EC2 instance metadata service for credentials, if there are no others."`
}

// use runs work on the store, and meanwhile shows its progress.
func (f *storeFlags) use(ctx context.Context, stderr io.Writer, work func(objstore.Store, *backup.Progress) error) (err error) {
	store := objstore.Dir(vfs.OS(), f.URL)
	switch {
	case strings.TrimSpace(f.URL) == "":
		return errors.New("the URL is empty: name a directory, " + objstore.URLForms())
	case objstore.IsURL(f.URL):
		bucket := s3.Options{Endpoint: f.S3Endpoint, Region: f.S3Region, PathStyle: f.S3PathStyle, InstanceMetadata: f.S3InstanceMetadata}
		store, err = objstore.Open(f.URL, vfs.OS(), objstore.Options{S3: bucket})
		if err != nil {
			return err
		}
	}
	defer store.Close()
	var (
		progress backup.Progress
		showing  sync.WaitGroup
	)
	done := make(chan struct{})
	showing.Go(func() { showProgress(stderr, &progress, done) })
	err = work(objstore.Retrying(objstore.Watched(store)), &progress)
	close(done)
	showing.Wait()
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted: run the same command again")
	}
	return err
}

func showProgress(w io.Writer, progress *backup.Progress, done <-chan struct{}) {
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
			if s := progress.Status(); s.Doing != "" {
				fmt.Fprintf(w, "%s: %d of %d partitions, %s\n", s.Doing, s.Done, s.Partitions, sizeInWords(s.Bytes))
			}
		}
	}
}

func sizeInWords(bytes int64) string {
	size, units := float64(bytes), []string{"kB", "MB", "GB", "TB"}
	if size < 1000 {
		return fmt.Sprintf("%d B", bytes)
	}
	for size /= 1000; size >= 1000 && len(units) > 1; size /= 1000 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %s", size, units[0])
}

func contentsInWords(s backup.Summary) string {
	return fmt.Sprintf("generation %d of cluster %s as of %s (topics: %d, partitions: %d, groups: %d, records: %s)",
		s.Generation, asOneWord(s.ClusterID), s.Began.Format(time.RFC3339), s.Topics, s.Partitions, s.Groups, sizeInWords(s.Bytes))
}

// lossesInWords has the latest losses first.
func lossesInWords(s backup.Summary) (lines []string) {
	losses := slices.SortedStableFunc(slices.Values(s.Losses), func(a, b backup.Loss) int { return b.Generation - a.Generation })
	for _, l := range losses[:min(len(losses), maxLossLines)] {
		lines = append(lines, fmt.Sprintf("%s-%d has lost offsets %d to %d, which generation %d still has: restore it with --generation %[5]d",
			l.Topic, l.Partition, l.From, l.Next-1, l.Generation))
	}
	if more := len(losses) - maxLossLines; more > 0 {
		lines = append(lines, fmt.Sprintf("there are %d more such losses, which --json lists", more))
	}
	return lines
}

type backupCommand struct {
	storeFlags
	Keep     *int  `placeholder:"N" help:"Afterwards delete all but the newest N generations (default: delete nothing)."`
	TakeOver *int  `placeholder:"N" help:"Go on after generation N, although the data directory was moved or put back since."`
	GiveUp   []int `placeholder:"N" help:"Let --keep delete generation N, although it has records that the cluster has lost."`
	cli.Connection
	HTTP  string `group:"Connection" name:"http" placeholder:"ADDR" env:"KSERVE_HTTP" help:"The HTTP address of any process of the cluster (default: 127.0.0.1:9080)."`
	Token string `group:"Connection" placeholder:"TOKEN" env:"KSERVE_HTTP_TOKEN" help:"Its token, if it needs one (default on loopback: the one in ./kserve-data/http-token)."`
}

func (*backupCommand) Help() string {
	return `Copies topics, settings, records, group offsets, users and ACLs. Each run adds a
generation at the URL, and stores only what is new.

Examples:

  kserve backup /mnt/backups/shop --keep 30
  kserve backup hdfs://namenode:8020/backups/shop
  kserve backup s3://backups/shop -b h1:9092 --http h1:9080 --token "$TOKEN"`
}

// Validate is called by kong once it has parsed the flags.
func (c *backupCommand) Validate() error {
	switch {
	case c.Keep != nil && *c.Keep < 1:
		return errors.New("--keep must be at least 1: leave it out to keep every generation")
	case c.TakeOver != nil && *c.TakeOver < 1:
		return errors.New("--take-over needs the number of the newest generation, which kserve restore --list shows")
	}
	return nil
}

func (c *backupCommand) Run(streams cli.Streams) error {
	api := &httpFlags{BootstrapServer: strings.Join(c.BootstrapServer, ","), HTTP: c.HTTP, Token: c.Token, JSON: c.JSON}
	options := backup.Options{Keep: orZero(c.Keep), TakeOver: orZero(c.TakeOver), GiveUp: c.GiveUp}
	return c.WithClient(streams, func(ctx context.Context, client *kgo.Client) error {
		if err := api.confirm(); err != nil {
			return err
		}
		var taken backup.Taken
		source := backup.Source{Client: client, Export: api.export, HoldCommits: api.holdCommits, Patience: c.Timeout}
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
		return api.print(taken, strings.Join(slices.Concat(lines, lossesInWords(taken.Summary), taken.Notes), "\n"))
	})
}

func (f *httpFlags) export(_ context.Context, since inspect.Point) (inspect.Export, error) {
	path := "/export"
	if since.Term != "" {
		path += "?" + url.Values{"term": {since.Term}, "index": {fmt.Sprint(since.Index)}}.Encode()
	}
	return callHTTP[inspect.Export](f, http.MethodGet, path, nil)
}

func (f *httpFlags) holdCommits(_ context.Context, d time.Duration) error {
	body, err := json.Marshal(inspect.CommitHold{Ms: d.Milliseconds()})
	if err != nil {
		return err
	}
	answer, err := f.open(http.MethodPut, "/export/hold", body)
	if err != nil {
		return err
	}
	return answer.Close()
}
