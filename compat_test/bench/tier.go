package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
	"github.com/kserve-broker/kserve/compat_test/internal/seaweed"
)

// tierSettings leave nothing on disk but the active segment.
var tierSettings = []string{
	"remote.log.storage.url=s3://" + seaweed.Bucket, "remote.log.manager.task.interval.ms=200",
	"log.segment.bytes=134217728", "log.local.retention.bytes=1",
}

// coldRead reads a partition back from SeaweedFS through the broker, and downloads the same objects directly.
// It does so at one size and again at four times that, to show what the broker's memory depends on.
func coldRead(ctx context.Context, t trial) (figures []figure, err error) {
	server, err := seaweed.Run(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	server.Admit(t.cluster)
	if err := t.cluster.Start(ctx); err != nil {
		return nil, err
	}
	opts := []kgo.Opt{kgo.MaxBufferedRecords(outstandingRecords)}
	err = withStream(ctx, t, 1, opts, func(s *stream) error {
		if _, err := kadm.NewClient(s.producer).AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "remote.storage.enable", Value: new("true")}}, t.topic); err != nil {
			return err
		}
		for _, megabytes := range []int{t.megabytes, 4 * t.megabytes} {
			cold, err := s.fillTier(ctx, megabytes)
			if err != nil {
				return err
			}
			direct, err := rateOf(func() (int64, error) { return downloadSegments(ctx, server) })
			if err != nil {
				return err
			}
			reader, err := t.dialBare(ctx, t.cluster.Addrs()[0])
			if err != nil {
				return err
			}
			defer reader.close()
			through, err := rateOf(func() (int64, error) { return reader.drain(t.topic, cold) })
			if err != nil {
				return err
			}
			decoded, err := rateOf(func() (int64, error) { return int64(s.sent) * recordBytes, s.readBack(ctx) })
			if err != nil {
				return err
			}
			peak, err := t.cluster.Node(1).PeakResidentBytes()
			if err != nil {
				return err
			}
			of := fmt.Sprintf("%d MB: ", megabytes)
			figures = append(figures, figure{of + "plain download", megabytesPerSecond, direct}, figure{of + "cold read", megabytesPerSecond, through},
				figure{of + "cold read, share of the download", percent, 100 * through / direct},
				figure{of + "read by franz-go", megabytesPerSecond, decoded}, figure{of + "peak memory", mebibytes, inMebibytes(peak)})
		}
		return nil
	})
	return figures, err
}

// fillTier produces up to a total, and returns the offset below which all is then in the tier alone.
func (s *stream) fillTier(ctx context.Context, megabytes int) (cold int64, err error) {
	if err := s.fill(ctx, megabytes); err != nil {
		return 0, err
	}
	err = rig.Await(ctx, func() error {
		segments, err := s.cluster.Segments(s.topic, 0)
		if err != nil || len(segments[0]) > 1 {
			return errors.Join(err, errors.New("segments are still on disk"))
		}
		path := segments[0][0]
		_, err = fmt.Sscanf(path[strings.LastIndex(path, "/")+1:], "%d.log", &cold)
		return err
	})
	time.Sleep(idleTime)
	return cold, err
}

func rateOf(move func() (bytes int64, err error)) (megabytesPerSecond float64, err error) {
	began := time.Now()
	size, err := move()
	return float64(size) / 1e6 / time.Since(began).Seconds(), err
}

// downloadSegments gets each whole, one after the other, and throws it away.
func downloadSegments(ctx context.Context, server *seaweed.Server) (size int64, _ error) {
	objects, err := server.Objects(ctx)
	if err != nil {
		return 0, err
	}
	buffer := make([]byte, 1<<20)
	for _, o := range objects {
		if !strings.HasSuffix(o.Key, ".log") {
			continue
		}
		body, _, _, err := minio.Core{Client: server.Client}.GetObject(ctx, seaweed.Bucket, o.Key, minio.GetObjectOptions{})
		if err != nil {
			return 0, err
		}
		n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, body, buffer)
		size += n
		if errors.Join(err, body.Close()) != nil {
			return 0, err
		}
	}
	return size, nil
}
