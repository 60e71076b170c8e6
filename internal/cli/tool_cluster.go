package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/admin"
)

func clusterTool(l *call) error {
	l.declareConnectionFlags("config", "c")
	l.alias("bootstrap-server", "b")
	if err := l.read("cluster-id --bootstrap-server HOST:PORT", 1); err != nil {
		return err
	}
	if !slices.Equal(l.words, []string{"cluster-id"}) {
		return errors.New("the only command here is cluster-id: see also kserve cluster --help")
	}
	return l.run(func(ctx context.Context, s *Session) error {
		cluster, err := s.brokers(ctx)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(s.Out, "Cluster ID:", printable(cluster.ClusterID))
		return err
	})
}

// brokers returns a layout without topics.
func (s *Session) brokers(ctx context.Context) (admin.Layout, error) {
	req := admin.MetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{}
	return s.AskLayout(ctx, req)
}

// apiVersionsTool succeeds, as Kafka's does, even if a broker's advertised address is of no use
// from here. Health checks inside containers count on that.
func apiVersionsTool(l *call) error {
	l.declareConnectionFlags()
	if err := l.read("--bootstrap-server HOST:PORT", 0); err != nil {
		return err
	}
	return l.run(func(ctx context.Context, s *Session) error {
		cluster, err := s.brokers(ctx)
		for _, b := range cluster.Brokers {
			fmt.Fprintf(s.Out, "%s (id: %d rack: %s isFenced: false) -> %s\n", printable(b.Address), b.ID, printable(cmp.Or(b.Rack, "null")), s.apiVersions(ctx, b))
		}
		return err
	})
}

func (s *Session) apiVersions(ctx context.Context, b admin.Broker) string {
	ctx, cancel := context.WithTimeout(ctx, ShortWait)
	defer cancel()
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "kserve", "1"
	resp, err := req.RequestWith(ctx, s.Client.Broker(int(b.ID)))
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return "ERROR: " + printable(err.Error())
	}
	slices.SortFunc(resp.ApiKeys, func(a, b kmsg.ApiVersionsResponseApiKey) int { return cmp.Compare(a.ApiKey, b.ApiKey) })
	spelling := strings.NewReplacer("ACL", "Acl", "SASL", "Sasl", "SCRAM", "Scram", "ID", "Id")
	var lines []string
	for _, api := range resp.ApiKeys {
		versions, usable := Number(api.MaxVersion), ""
		if api.MinVersion < api.MaxVersion {
			versions = Number(api.MinVersion) + " to " + versions
		}
		if known := kmsg.RequestForKey(api.ApiKey); known != nil {
			usable = fmt.Sprintf(" [usable: %d]", min(api.MaxVersion, known.MaxVersion()))
		}
		lines = append(lines, fmt.Sprintf("\t%s(%d): %s%s", spelling.Replace(kmsg.NameForKey(api.ApiKey)), api.ApiKey, versions, usable))
	}
	return "(\n" + strings.Join(lines, ",\n") + "\n)"
}

// cubTool is the part of Confluent's cub that waits for a cluster.
func cubTool(l *call) error {
	const usage = "kafka-ready BROKERS SECONDS -b HOST:PORT"
	l.declareConnectionFlags("config", "c")
	l.alias("bootstrap-server", "b", "bootstrap_broker_list")
	l.alias("zookeeper", "z", "zookeeper_connect")
	if err := l.read(usage, 3); err != nil {
		return err
	}
	if len(l.words) != 3 || l.words[0] != "kafka-ready" {
		return errors.New("the only command here is " + usage)
	}
	want, notCount := strconv.ParseUint(l.words[1], 10, 16)
	seconds, notTime := strconv.ParseUint(l.words[2], 10, 31)
	if notCount != nil || notTime != nil || seconds == 0 {
		return errors.New("BROKERS and SECONDS must be whole numbers, and SECONDS at least 1: " + usage)
	}
	c, err := l.connection(nil)
	if err != nil {
		return err
	}
	c.Timeout = time.Duration(seconds) * time.Second
	deadline := time.Now().Add(c.Timeout)
	return c.RunWithTimeout(l.Streams, Job(func(ctx context.Context, s *Session) error {
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		found := 0
		if Await(ctx, func() (bool, error) {
			if cluster, err := s.brokers(ctx); err == nil {
				found = len(cluster.Brokers)
			}
			return found >= int(want), nil
		}) != nil {
			return fmt.Errorf("after %s the cluster has %s, not %d: start the others", c.Timeout, Count(found, "broker"), want)
		}
		return nil
	}))
}
