package kafkatool

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/cli"
)

type quorumReplica = kmsg.DescribeQuorumResponseTopicPartitionReplicaState

func quorumTool(l *call) error {
	const usage = "--bootstrap-server HOST:PORT describe --status|--replication | --command-config FILE add-controller | " +
		"remove-controller --controller-id ID --controller-directory-id DIRECTORY_ID [--unregister]"
	l.declareConnectionFlags()
	l.Bool("status", false, "Show the leader and the voters.")
	l.Bool("replication", false, "Show how far each node has come.")
	l.Bool("dry-run", false, "Only say which controller would be added or removed.")
	l.Bool("unregister", false, "Also unregister the controller that is removed.")
	id := l.number("controller-id", -1, 0, math.MaxInt32, "The controller to remove.")
	directory := l.String("controller-directory-id", "", "Its directory id.")
	l.alias("controller-id", "i")
	l.alias("controller-directory-id", "d")
	if err := l.read(usage, 1); err != nil {
		return err
	}
	view, err := l.oneOf("status", "replication")
	switch command := strings.Join(l.words, ""); {
	case command == "add-controller":
		return addController(l)
	case command == "remove-controller":
		return removeController(l, int32(*id), *directory)
	case command != "describe" || err != nil:
		return errors.New("the commands here are " + usage)
	}
	return l.run(func(ctx context.Context, s *cli.Session) error {
		cluster, err := listBrokers(ctx, s)
		if err != nil {
			return err
		}
		q, err := s.Quorum(ctx)
		if err != nil {
			return err
		}
		text := spaced(quorum(q).replication())
		if view == "status" {
			text = quorum(q).status(cluster.ClusterID)
		}
		_, err = fmt.Fprint(s.Out, text)
		return err
	})
}

// A quorum prints the state of the metadata log as Kafka's tool does.
type quorum cli.Quorum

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
		{"ClusterId", clusterID}, {"LeaderId", cli.Number(q.LeaderID)}, {"LeaderEpoch", cli.Number(q.LeaderEpoch)},
		{"HighWatermark", cli.Number(q.HighWatermark)},
		{"MaxFollowerLag", cli.Number(leader.LogEndOffset - last.LogEndOffset)}, {"MaxFollowerLagTimeMs", cli.Number(lagTime)},
		{"CurrentVoters", q.list(q.CurrentVoters)}, {"CurrentObservers", q.list(q.Observers)},
	} {
		fmt.Fprintf(&text, "%-24s%s\n", row[0]+":", visible.Line(row[1]))
	}
	return text.String()
}

func (q quorum) list(replicas []quorumReplica) string {
	items := make([]string, len(replicas))
	for i, r := range replicas {
		items[i] = `{"id": ` + cli.Number(r.ReplicaID)
		if r.ReplicaDirectoryID != [16]byte{} {
			items[i] += `, "directoryId": "` + uuidText(r.ReplicaDirectoryID) + `"`
		}
		var endpoints []string
		if n := slices.IndexFunc(q.Nodes, func(n kmsg.DescribeQuorumResponseNode) bool { return n.NodeID == r.ReplicaID }); n >= 0 {
			for _, l := range q.Nodes[n].Listeners {
				endpoints = append(endpoints, strconv.Quote(l.Name+"://"+net.JoinHostPort(l.Host, cli.Number(int(l.Port)))))
			}
			items[i] += `, "endpoints": [` + strings.Join(endpoints, ", ") + "]"
		}
		items[i] += "}"
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (q quorum) replication() cli.Table {
	rows := cli.NewTable("NodeId", "DirectoryId", "LogEndOffset", "Lag", "LastFetchTimestamp", "LastCaughtUpTimestamp", "Status")
	add := func(status string, replicas ...quorumReplica) {
		for _, r := range replicas {
			if status == "Leader" || r.ReplicaID != q.LeaderID {
				rows.Add(cli.Number(r.ReplicaID), uuidText(r.ReplicaDirectoryID), cli.Number(r.LogEndOffset),
					cli.Number(q.leader().LogEndOffset-r.LogEndOffset), cli.Number(r.LastFetchTimestamp),
					cli.Number(r.LastCaughtUpTimestamp), status)
			}
		}
	}
	add("Leader", q.leader())
	add("Follower", q.CurrentVoters...)
	add("Observer", q.Observers...)
	return rows
}
