package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

const (
	consolePartitions = 10_000
	consoleRecords    = 1_000_000
)

// consoleAtScale times what the console's pages ask for, and a scrape, on a topic of 10,000
// partitions that holds a million records and has a group.
func consoleAtScale(ctx context.Context, t trial) (figures []figure, err error) {
	urls, err := t.startWithHTTP(ctx)
	if err != nil {
		return nil, err
	}
	err = withStream(ctx, t, consolePartitions, nil, func(s *stream) error {
		for s.sent < consoleRecords {
			s.send(ctx)
		}
		if err := s.awaitAcks(ctx); err != nil {
			return err
		}
		var offsets kadm.Offsets
		for p := range int32(consolePartitions) {
			offsets.AddOffset(t.topic, p, 1, -1)
		}
		if err := kadm.NewClient(s.producer).CommitAllOffsets(ctx, "readers", offsets); err != nil {
			return err
		}
		topic := "/api/v1/topics/" + t.topic
		for _, page := range [][2]string{
			{"Scrape", "/metrics"},
			{"Overview", "/api/v1/cluster"},
			{"Brokers", "/api/v1/brokers"},
			{"Topics", "/api/v1/topics"},
			{"Ten partitions", topic + "/partitions?offset=5000&limit=10"},
			{"Fifty records", topic + "/records?partition=5000"},
			{"Groups", "/api/v1/groups"},
			{"One group", "/api/v1/group?name=readers&limit=50"},
		} {
			began := time.Now()
			body, err := download(ctx, urls[0]+page[1])
			if err != nil {
				return err
			}
			figures = append(figures, figure{page[0], milliseconds, inMilliseconds(time.Since(began))}, figure{page[0] + ", size", kibibytes, float64(len(body)) / 1024})
		}
		return nil
	})
	return figures, err
}

// startWithHTTP starts a cold scenario's kserve with a console on each node, and returns their URLs.
func (t trial) startWithHTTP(ctx context.Context) (urls []string, _ error) {
	addrs, err := t.cluster.ReservePorts(len(t.cluster.Nodes))
	if err != nil {
		return nil, err
	}
	for i, n := range t.cluster.Nodes {
		n.Command[slices.Index(n.Command, "--http")+1], urls = addrs[i], append(urls, "http://"+addrs[i])
	}
	return urls, t.cluster.Start(ctx)
}

func download(ctx context.Context, url string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, resp.Status)
	}
	return io.ReadAll(resp.Body)
}
