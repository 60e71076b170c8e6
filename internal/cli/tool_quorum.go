package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type quorumReplica = kmsg.DescribeQuorumResponseTopicPartitionReplicaState

func quorumTool(l *call) error {
	const usage = "--bootstrap-server HOST:PORT describe --status|--replication"
	l.declareConnectionFlags()
	l.Bool("status", false, "Show the leader and the voters.")
	l.Bool("replication", false, "Show how far each node has come.")
	if err := l.read(usage, 1); err != nil {
		return err
	}
	view, err := l.oneOf("status", "replication")
	if err != nil || !slices.Equal(l.words, []string{"describe"}) {
		return errors.New("the only command here is " + usage)
	}
	return l.run(func(ctx context.Context, s *Session) error {
		cluster, err := s.brokers(ctx)
		if err != nil {
			return err
		}
		q, err := s.Quorum(ctx)
		if err != nil {
			return err
		}
		text := q.replication().spaced()
		if view == "status" {
			text = q.status(cluster.ClusterID)
		}
		_, err = fmt.Fprint(s.Out, text)
		return err
	})
}

// A quorum is the state of the metadata log.
type quorum struct {
	kmsg.DescribeQuorumResponseTopicPartition
	nodes []kmsg.DescribeQuorumResponseNode
}

func (s *Session) Quorum(ctx context.Context) (quorum, error) {
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	resp, err := req.RequestWith(ctx, s.Client.SeedBrokers()[0])
	if err != nil {
		return quorum{}, err
	}
	if len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
		return quorum{}, cmp.Or(kerr.ErrorForCode(resp.ErrorCode), errors.New("the broker has left the quorum out of its answer"))
	}
	q := quorum{resp.Topics[0].Partitions[0], resp.Nodes}
	return q, kerr.ErrorForCode(q.ErrorCode)
}

func (q quorum) leader() (leader quorumReplica) {
	if i := slices.IndexFunc(q.CurrentVoters, func(r quorumReplica) bool { return r.ReplicaID == q.LeaderID }); i >= 0 {
		leader = q.CurrentVoters[i]
	}
	return leader
}

func uuidText(id [16]byte) string { return base64.RawURLEncoding.EncodeToString(id[:]) }

func (q quorum) status(clusterID string) string {
	leader, last := q.leader(), q.leader()
	for _, voter := range q.CurrentVoters {
		if voter.LogEndOffset < last.LogEndOffset {
			last = voter
		}
	}
	lagTime := leader.LastCaughtUpTimestamp - last.LastCaughtUpTimestamp
	if last.ReplicaID != leader.ReplicaID && min(leader.LastCaughtUpTimestamp, last.LastCaughtUpTimestamp) < 0 {
		lagTime = -1
	}
	var text strings.Builder
	for _, row := range [][2]string{
		{"ClusterId", clusterID}, {"LeaderId", Number(q.LeaderID)}, {"LeaderEpoch", Number(q.LeaderEpoch)}, {"HighWatermark", Number(q.HighWatermark)},
		{"MaxFollowerLag", Number(leader.LogEndOffset - last.LogEndOffset)}, {"MaxFollowerLagTimeMs", Number(lagTime)},
		{"CurrentVoters", q.list(q.CurrentVoters)}, {"CurrentObservers", q.list(q.Observers)},
	} {
		fmt.Fprintf(&text, "%-24s%s\n", row[0]+":", printable(row[1]))
	}
	return text.String()
}

func (q quorum) list(replicas []quorumReplica) string {
	items := make([]string, len(replicas))
	for i, r := range replicas {
		items[i] = `{"id": ` + Number(r.ReplicaID)
		if r.ReplicaDirectoryID != [16]byte{} {
			items[i] += `, "directoryId": "` + uuidText(r.ReplicaDirectoryID) + `"`
		}
		var endpoints []string
		if n := slices.IndexFunc(q.nodes, func(n kmsg.DescribeQuorumResponseNode) bool { return n.NodeID == r.ReplicaID }); n >= 0 {
			for _, l := range q.nodes[n].Listeners {
				endpoints = append(endpoints, strconv.Quote(l.Name+"://"+net.JoinHostPort(l.Host, Number(int(l.Port)))))
			}
			items[i] += `, "endpoints": [` + strings.Join(endpoints, ", ") + "]"
		}
		items[i] += "}"
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (q quorum) replication() Table {
	rows := NewTable("NodeId", "DirectoryId", "LogEndOffset", "Lag", "LastFetchTimestamp", "LastCaughtUpTimestamp", "Status")
	add := func(status string, replicas ...quorumReplica) {
		for _, r := range replicas {
			if status == "Leader" || r.ReplicaID != q.LeaderID {
				rows.Add(Number(r.ReplicaID), uuidText(r.ReplicaDirectoryID), Number(r.LogEndOffset), Number(q.leader().LogEndOffset-r.LogEndOffset),
					Number(r.LastFetchTimestamp), Number(r.LastCaughtUpTimestamp), status)
			}
		}
	}
	add("Leader", q.leader())
	add("Follower", q.CurrentVoters...)
	add("Observer", q.Observers...)
	return rows
}
