package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/internal/backup"
	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/internal/inspect"
	"github.com/kserve-broker/kserve/internal/vfs"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/log/remote/s3"
)

const progressInterval = 2 * time.Second

// storeFlags say where a backup is kept.
type storeFlags struct {
	URL                string `arg:"" name:"URL" help:"A directory, file:///DIR or s3://BUCKET/PREFIX."`
	S3Endpoint         string `group:"S3" name:"s3-endpoint" placeholder:"URL" help:"The S3 server (default: AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or Amazon's)."`
	S3Region           string `group:"S3" name:"s3-region" placeholder:"NAME" help:"The bucket's region (default: AWS_REGION, or what the server says)."`
	S3PathStyle        *bool  `group:"S3" name:"s3-path-style" help:"Name the bucket in the path; with =false, in the host (default: in the path, but for the large clouds)."`
	S3InstanceMetadata bool   `group:"S3" name:"s3-instance-metadata" help:"Ask the EC2 instance metadata service for credentials, if there are no others."`
}

// use runs work on the store, and meanwhile shows its progress.
func (f *storeFlags) use(ctx context.Context, stderr io.Writer, work func(remote.Store, *backup.Progress) error) (err error) {
	store := remote.Dir(vfs.OS(), f.URL)
	if strings.TrimSpace(f.URL) == "" {
		return errors.New("the URL is empty: name a directory, file:///DIR or s3://BUCKET/PREFIX")
	} else if scheme, _, found := strings.Cut(f.URL, ":"); strings.Contains(f.URL, "://") || found && (scheme == "s3" || scheme == "file") {
		settings := config.ObjectStore{URL: f.URL, Endpoint: f.S3Endpoint, Region: f.S3Region, PathStyle: f.S3PathStyle, InstanceMetadata: f.S3InstanceMetadata}
		if store, err = s3.Open(settings, vfs.OS()); err != nil {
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
	err = work(remote.Retrying(remote.Watched(store)), &progress)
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
	return fmt.Sprintf("cluster %s as of %s (topics: %d, partitions: %d, groups: %d, records: %s)",
		asOneWord(s.ClusterID), s.Began.Format(time.RFC3339), s.Topics, s.Partitions, s.Groups, sizeInWords(s.Bytes))
}

type backupCommand struct {
	storeFlags
	cli.Connection
	HTTP  string `group:"Connection" name:"http" placeholder:"ADDR" env:"KSERVE_HTTP" help:"The HTTP address of any process of the cluster (default: 127.0.0.1:9080)."`
	Token string `group:"Connection" placeholder:"TOKEN" env:"KSERVE_HTTP_TOKEN" help:"Its token, if it needs one (default on loopback: the one in ./kserve-data/http-token)."`
}

func (*backupCommand) Help() string {
	return `Copies topics, settings, records, group offsets, users and ACLs. A repeat stores only
what is new, and replaces the backup at the URL once it is whole.

Examples:

  kserve backup /mnt/backups/shop
  kserve backup s3://backups/shop -b h1:9092 --http h1:9080 --token "$TOKEN"`
}

func (c *backupCommand) Run(streams cli.Streams) error {
	api := &httpFlags{HTTP: c.HTTP, Token: c.Token, JSON: c.JSON}
	export := func(context.Context) (inspect.Export, error) {
		return callHTTP[inspect.Export](api, http.MethodGet, "/export", nil)
	}
	return c.WithClient(streams, func(ctx context.Context, client *kgo.Client) error {
		var taken backup.Taken
		if err := c.use(ctx, streams.Err, func(store remote.Store, progress *backup.Progress) (err error) {
			taken, err = backup.Take(ctx, backup.Source{Client: client, Export: export, Patience: c.Timeout}, store, progress)
			return err
		}); err != nil {
			return err
		}
		return api.print(taken, fmt.Sprintf("backed up %s; %s were new", contentsInWords(taken.Summary), sizeInWords(taken.CopiedBytes)))
	})
}
