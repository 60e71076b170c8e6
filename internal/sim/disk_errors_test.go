package sim

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/record"
)

// A lone broker appends, rolls, compacts, checkpoints and snapshots its metadata, while the first
// disk operation fails; then again with the second, and so on. Each run ends in a power loss.
func TestEachDiskOperationFailsInTurn(t *testing.T) {
	skipIfShort(t)
	layout := Layout{Brokers: 1, Settings: []string{
		"metadata.log.max.record.bytes.between.snapshots=200", "log.cleaner.backoff.ms=1000", "replica.high.watermark.checkpoint.interval.ms=1000",
	}}
	var touched strings.Builder
	for n, reached := int64(1), true; reached && !t.Failed(); n++ {
		Run(t, layout, func(t *testing.T, c *Cluster) {
			m := c.Node(1)
			var count atomic.Int64
			var failed atomic.Pointer[string]
			m.Disk.Intercept(func(op vfs.Op, name string) error {
				if count.Add(1) != n {
					return nil
				}
				failed.Store(new(fmt.Sprintf("%v %s\n", op, name)))
				c.History.Add("operation %d fails: %v %s", n, op, name)
				return syscall.EIO
			})

			c.CreateTopic("t", []int32{1}, "flush.messages=1", "cleanup.policy=compact", "internal.segment.bytes=250", "min.cleanable.dirty.ratio=0.01")
			const records, keys = 12, 3
			for i := range records {
				c.Eventually(func() error { return produceKeyed(m, i, i%keys) })
				if i%4 == 3 {
					c.CreateTopic(fmt.Sprint("other", i), []int32{1})
					time.Sleep(3 * time.Second)
				}
			}
			m.Disk.Intercept(nil)
			reached = failed.Load() != nil
			if reached {
				touched.WriteString(*failed.Load())
			} else if stored := len(m.Stored("t")); stored == records {
				t.Fatal("nothing was compacted")
			}

			m.LosePower(rand.New(rand.NewPCG(uint64(n), 0)))
			m.Start()
			c.AwaitReady()
			m.AwaitState("other11", 1, 1)
			m.AwaitState("t", 1, 1)
			got := m.Consume("t")
			wantLog(t, "the latest value of each key", got[max(len(got)-keys, 0):], "9 10 11")
		})
	}
	for _, file := range []string{"0.log", ".summary", "logs.checkpoint", "metadata.log\n", "metadata.log.tmp"} {
		if !t.Failed() && !strings.Contains(touched.String(), file) {
			t.Errorf("no operation on a file like %q was failed", file)
		}
	}
}

// produceKeyed writes the number n as the n-th record of an idempotent producer.
func produceKeyed(m *Machine, n, key int) error {
	batch, err := record.NewCodecs().Build(record.BatchHeader{ProducerID: 1, BaseSequence: int32(n)}, []record.Record{
		{Timestamp: time.Now().UnixMilli(), Key: []byte(strconv.Itoa(key)), Value: []byte(strconv.Itoa(n))},
	})
	if err != nil {
		return err
	}
	req := ProduceRequest("t", -1, time.Second, plain, "")
	req.Topics[0].Partitions[0].Records = batch
	answer := Ask[*kmsg.ProduceResponse](m, req).Topics[0].Partitions[0]
	if answer.ErrorCode == 0 && answer.BaseOffset != int64(n) {
		m.cluster.T.Fatalf("record %d was acknowledged at offset %d", n, answer.BaseOffset)
	}
	return kerr.ErrorForCode(answer.ErrorCode)
}
