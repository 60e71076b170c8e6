//go:build unix

package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// The ready line is a promise: whoever reads it can use all three brokers with no retry.
func TestThreeBrokersServeOnceTheReadyLineIsPrinted(t *testing.T) {
	t.Parallel()
	c, err := kserve.Prepare(kserve.Options{Brokers: 3})
	must.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.Logs())
		}
		must.NoError(t, c.Close())
	})
	ctx, node := rig.Context(t), c.Node(1)
	must.NoError(t, node.Start())
	must.NoError(t, node.AwaitReadyLine(ctx))

	for i, addr := range c.Addrs() {
		conn := clustertest.Dial(t, c, addr)
		topic := raw.Topic{Name: fmt.Sprint("led-by-", i+1), Replicas: []int32{1, 2, 3}}
		topic.Replicas[0], topic.Replicas[i] = topic.Replicas[i], topic.Replicas[0]
		must.NoError(t, conn.CreateTopic(ctx, topic))
		_, err := conn.Produce(ctx, raw.ProduceRequest(topic.Name, -1, rig.Patience, raw.Seal(raw.NewBatch("first"))))
		must.NoError(t, err)
	}

	must.NoError(t, node.Stop(ctx))
	out, err := node.Stdout()
	must.NoError(t, err)
	if want := "kserve ready: " + strings.Join(c.Addrs(), ",") + "\n"; out != want {
		t.Errorf("stdout is %q, want %q", out, want)
	}
}

func TestRecordsOutliveARestart(t *testing.T) {
	t.Parallel()
	for name, o := range map[string]kserve.Options{
		"one broker":                       {Brokers: 1},
		"three brokers in one process":     {Brokers: 3},
		"three processes":                  {Brokers: 3, Layout: kserve.Combined},
		"three processes and a controller": {Brokers: 3, Layout: kserve.OwnController},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := kserve.Start(t, o)
			ctx := rig.Context(t)
			clustertest.CreateTopic(t, c, raw.Topic{Name: "kept", Partitions: 1, Factor: int16(o.Brokers)})
			produce := func(value string) {
				client := clustertest.NewClient(t, c, kgo.DefaultProduceTopic("kept"))
				defer client.Close()
				must.NoError(t, client.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr())
			}

			produce("before")
			for _, n := range c.Nodes {
				must.NoError(t, n.Stop(ctx))
			}
			must.NoError(t, c.Start(ctx))
			produce("after")

			got := clustertest.Consume(t, c, "kept", 0, 2)
			if len(got) != 2 || string(got[0].Value) != "before" || string(got[1].Value) != "after" {
				t.Errorf("read %q and %q, want the values before and after", got[0].Value, got[1].Value)
			}
		})
	}
}
