package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// idleTime lets the work of starting end before an idle broker is measured.
const idleTime = 2 * time.Second

// coldStart times exec to the first acknowledged record, and then reads the idle broker's memory.
// It sends franz-go's messages over a bare connection, because a client's backoff would be most
// of the result.
func coldStart(ctx context.Context, t trial) ([]figure, error) {
	node := t.cluster.Node(1)
	batch := raw.NewBatch("first")
	produce := raw.ProduceRequest(t.topic, -1, rig.Patience, raw.Seal(batch))

	conn, began, err := t.execAndDial(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	topic := raw.Topic{Name: t.topic}
	for _, n := range t.cluster.Nodes {
		topic.Replicas = append(topic.Replicas, n.ID)
	}
	if err := insist(ctx, node, began, func() error {
		// A topic made before all brokers are active would begin with replicas out of sync.
		if known, err := conn.Metadata(ctx); err != nil || len(known.Brokers) < len(topic.Replicas) {
			return errors.Join(err, errors.New("not all brokers are listed"))
		}
		err := conn.CreateTopic(ctx, topic)
		if errors.Is(err, kerr.TopicAlreadyExists) {
			return nil // an earlier attempt went through after all
		}
		return err
	}); err != nil {
		return nil, err
	}
	if err := insist(ctx, node, began, func() error {
		_, err := conn.Produce(ctx, produce)
		return err
	}); err != nil {
		return nil, err
	}
	elapsed := time.Since(began)

	fetched, err := conn.Fetch(ctx, t.topic, 0)
	if err != nil {
		return nil, err
	}
	if got, err := raw.Batches(fetched.RecordBatches); err != nil || len(got) != 1 || !bytes.Equal(got[0].Records, batch.Records) {
		return nil, fmt.Errorf("the first record came back as %x", fetched.RecordBatches)
	}
	if len(topic.Replicas) > 1 {
		return []figure{{"Exec to first acknowledged record, three brokers", milliseconds, inMilliseconds(elapsed)}}, nil
	}
	time.Sleep(idleTime)
	usage, err := t.cluster.Usage()
	return []figure{
		{"Exec to first acknowledged record, one broker", milliseconds, inMilliseconds(elapsed)},
		{"Idle memory (RSS)", mebibytes, inMebibytes(usage.ResidentBytes)},
	}, err
}

// execAndDial starts a cold scenario's brokers, at began, and connects to the first as soon as it listens.
func (t trial) execAndDial(ctx context.Context) (conn *raw.Conn, began time.Time, err error) {
	node := t.cluster.Node(1)
	began = time.Now()
	for _, n := range t.cluster.Nodes {
		err = errors.Join(err, n.Start())
	}
	if err == nil {
		err = insist(ctx, node, began, func() (err error) {
			conn, err = t.cluster.Dial(ctx, node.Addrs[0])
			return err
		})
	}
	return conn, began, err
}

// insist repeats attempt until it succeeds. The pause is a 200th of the time since began, and at
// least 0.1 ms: too short to show in the result, and too long to take a core from a starting JVM.
func insist(ctx context.Context, node *rig.Node, began time.Time, attempt func() error) error {
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		if fatal := errors.Join(ctx.Err(), node.Exited()); fatal != nil {
			return errors.Join(err, fatal)
		}
		sleep(max(100*time.Microsecond, time.Since(began)/200))
	}
}

func inMilliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func inMebibytes(bytes int64) float64 { return float64(bytes) / (1 << 20) }
