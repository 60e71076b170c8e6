package backup

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

func TestARestoreThatRetentionWouldUndoIsRefused(t *testing.T) {
	const day = 24 * time.Hour
	for name, tc := range map[string]struct {
		node, topic, cluster string
		age                  time.Duration
		want                 string // "" if the restore goes ahead
	}{
		"within the default":    {age: 7*day - time.Hour},
		"past the default":      {age: 7*day + time.Hour, want: "3 of topic orders (retention.ms=604800000)"},
		"within the topic's":    {topic: "retention.ms=60000", age: 50 * time.Second},
		"past the topic's":      {topic: "retention.ms=60000", age: 70 * time.Second, want: "retention.ms=60000"},
		"past the cluster's":    {cluster: "log.retention.ms=60000", age: time.Hour, want: "retention.ms=60000"},
		"past the old node's":   {node: "log.retention.minutes=1", age: time.Hour, want: "retention.ms=60000"},
		"kept by a node's flag": {node: "log.retention.ms=-1", age: 8 * day, want: "retention.ms=604800000"},
		"kept for ever":         {topic: "retention.ms=-1", age: 8 * day},
		"only compacted":        {topic: "cleanup.policy=compact", age: 8 * day},
		"bytes in one segment":  {topic: "retention.bytes=1"},
		"bytes in several":      {topic: "retention.bytes=1 segment.ms=1000", want: "2 of topic orders (retention.bytes=1)"},
		"local retention": {
			node: "remote.log.storage.url=file:///tier", topic: "remote.storage.enable=true local.retention.ms=1000", age: time.Hour,
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T) {
				c, store := start(t, 1, append(strings.Fields(tc.node), "log.retention.check.interval.ms=3600000")...), newStore()
				c.create("orders", 1, 1, strings.Fields(tc.topic)...)
				for _, pair := range []string{"a=1", "b=2", "c=3"} {
					time.Sleep(2 * time.Second)
					c.write(c.client, "orders", pair)
				}
				if name, value, found := strings.Cut(tc.cluster, "="); found {
					_, err := c.Admin.AlterBrokerConfigs(c.ctx(), []kadm.AlterConfig{{Name: name, Value: &value}})
					must.NoError(t, err)
				}
				c.backup(store)
				c.stop()
				time.Sleep(tc.age)

				disk := vfs.NewMem()
				to := targetOf(t, disk, 1)
				_, err := Restore(t.Context(), store, 0, to, new(Progress))
				if tc.want != "" {
					wantError(t, err, tc.want, "--topic-config retention.ms=-1", "--allow-expired")
					must.NoError(t, datadir.CheckEmpty(disk, dataDir))
					allowed := targetOf(t, vfs.NewMem(), 1)
					allowed.AllowExpired = true
					_, err = Restore(t.Context(), store, 0, allowed, new(Progress))
					must.NoError(t, err)
					to.TopicConfigs = config.Overrides{"retention.ms": "-1", "retention.bytes": "-1"}
					_, err = Restore(t.Context(), store, 0, to, new(Progress))
				}
				must.NoError(t, err)
				r := startOn(t, disk, 1, append(strings.Fields(tc.node), "log.retention.check.interval.ms=1000")...)
				time.Sleep(3 * time.Second)
				wantLines(t, r.read("orders"), "0 a=1", "1 b=2", "2 c=3")
			})
		})
	}
}
