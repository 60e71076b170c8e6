// Package recovery holds the commands that guard against the loss of data, or recover from it: backup, restore and repair.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/objstore/s3"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/state/backup"
)

const progressInterval = 2 * time.Second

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
	case objstore.IsMistypedURL(f.URL):
		return fmt.Errorf("the URL looks mistyped: write %s, or put ./ in front to name a local directory", objstore.URLForms())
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
	if errors.As(err, new(objstore.CallError)) {
		return cli.Explained(err)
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
