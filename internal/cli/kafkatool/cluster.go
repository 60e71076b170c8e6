package kafkatool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/cli"
)

func clusterTool(l *call) error {
	l.declareConnectionFlags("config", "c")
	l.alias("bootstrap-server", "b")
	id := l.number("id", -1, 0, math.MaxInt32, "The controller to unregister.")
	l.alias("id", "i")
	if err := l.read("cluster-id|unregister-controller --bootstrap-server HOST:PORT [--id ID]", 1); err != nil {
		return err
	}
	if slices.Equal(l.words, []string{"unregister-controller"}) && *id >= 0 {
		return l.run(func(ctx context.Context, s *cli.Session) error {
			return unregisterController(ctx, s, int32(*id), fmt.Sprintf("Controller %d is no longer registered.", *id))
		})
	}
	if !slices.Equal(l.words, []string{"cluster-id"}) {
		return errors.New("the commands here are cluster-id and unregister-controller --id ID: see also kserve cluster --help")
	}
	return l.run(func(ctx context.Context, s *cli.Session) error {
		cluster, err := listBrokers(ctx, s)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(s.Out, "Cluster ID:", visible.Line(cluster.ClusterID))
		return err
	})
}

// listBrokers returns a layout without topics.
func listBrokers(ctx context.Context, s *cli.Session) (admin.Layout, error) {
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
	return l.run(func(ctx context.Context, s *cli.Session) error {
		cluster, err := listBrokers(ctx, s)
		for _, b := range cluster.Brokers {
			fmt.Fprintf(s.Out, "%s (id: %d rack: %s isFenced: false) -> %s\n", visible.Line(b.Address), b.ID,
				visible.Line(cmp.Or(b.Rack, "null")), apiVersions(ctx, s, b))
		}
		return err
	})
}

func apiVersions(ctx context.Context, s *cli.Session, b admin.Broker) string {
	ctx, cancel := context.WithTimeout(ctx, cli.ShortWait)
	defer cancel()
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "kserve", "1"
	resp, err := req.RequestWith(ctx, s.Client.Broker(int(b.ID)))
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return "ERROR: " + visible.Line(err.Error())
	}
	slices.SortFunc(resp.ApiKeys, func(a, b kmsg.ApiVersionsResponseApiKey) int { return cmp.Compare(a.ApiKey, b.ApiKey) })
	spelling := strings.NewReplacer("ACL", "Acl", "SASL", "Sasl", "SCRAM", "Scram", "ID", "Id")
	var lines []string
	for _, api := range resp.ApiKeys {
		versions, usable := cli.Number(api.MaxVersion), ""
		if api.MinVersion < api.MaxVersion {
			versions = cli.Number(api.MinVersion) + " to " + versions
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
	return c.RunWithTimeout(l.Streams, func(ctx context.Context, s *cli.Session) error {
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		found := 0
		if cli.Await(ctx, func() (bool, error) {
			if cluster, err := listBrokers(ctx, s); err == nil {
				found = len(cluster.Brokers)
			}
			return found >= int(want), nil
		}) != nil {
			return fmt.Errorf("after %s the cluster has %s, not %d: start the others", c.Timeout, cli.Count(found, "broker"), want)
		}
		return nil
	})
}
