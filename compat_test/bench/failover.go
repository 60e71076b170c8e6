package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// settleTime lets the work of the last restart and of creating the topic end before the kill.
const settleTime = 2 * time.Second

// failover kills a partition's leader twice: one that is not the controller, and one that is.
func failover(ctx context.Context, t trial) (figures []figure, err error) {
	for i, victim := range []string{"a leader", "a leader that is the controller"} {
		controller, err := t.cluster.Controller(ctx)
		if err != nil {
			return nil, err
		}
		// The nodes in a circle, from the one after the controller or from the controller itself.
		var replicas []*rig.Node
		for j := range t.cluster.Nodes {
			replicas = append(replicas, t.cluster.Nodes[(int(controller.ID)-i+j)%len(t.cluster.Nodes)])
		}
		kill := t
		kill.topic = fmt.Sprint(t.topic, "-", i)
		elapsed, err := killLeader(ctx, kill, replicas, controller)
		if err != nil {
			return nil, err
		}
		figures = append(figures, figure{"Failover from kill -9 of " + victim, milliseconds, inMilliseconds(elapsed)})
	}
	return figures, nil
}

// killLeader times the kill of the first replica to the next acknowledged write, and then makes
// the cluster whole. Like coldStart it uses bare connections, to keep a client's backoff out.
func killLeader(ctx context.Context, t trial, replicas []*rig.Node, controller *rig.Node) (time.Duration, error) {
	topic := raw.Topic{Name: t.topic}
	conns := map[int32]*raw.Conn{}
	for _, n := range replicas {
		conn, err := t.cluster.Dial(ctx, n.Addrs[0])
		if err != nil {
			return 0, err
		}
		defer conn.Close()
		topic.Replicas, conns[n.ID] = append(topic.Replicas, n.ID), conn
	}
	victim, survivors := replicas[0], replicas[1:]
	if err := conns[victim.ID].CreateTopic(ctx, topic); err != nil {
		return 0, err
	}
	before, after := raw.NewBatch("before"), raw.NewBatch("after")
	if err := rig.Await(ctx, func() error {
		_, err := conns[victim.ID].Produce(ctx, raw.ProduceRequest(t.topic, -1, rig.Patience, raw.Seal(before)))
		return err
	}); err != nil {
		return 0, err
	}
	time.Sleep(settleTime)
	if err := t.cluster.AwaitInSync(ctx, t.topic); err != nil {
		return 0, err
	}
	if now, err := t.cluster.Controller(ctx); err != nil || now != controller {
		return 0, errors.Join(fmt.Errorf("node %d is no longer the controller", controller.ID), err)
	}

	var leader *raw.Conn
	produce, attempts := raw.ProduceRequest(t.topic, -1, rig.Patience, raw.Seal(after)), 0
	began := time.Now()
	victim.Kill()
	if err := insist(ctx, survivors[0], began, func() error {
		attempts++
		p, err := conns[survivors[attempts%len(survivors)].ID].Partition(ctx, t.topic)
		leader = conns[p.Leader]
		if err != nil || leader == nil || p.Leader == victim.ID {
			return errors.Join(fmt.Errorf("the leader is %d", p.Leader), err)
		}
		_, err = leader.Produce(ctx, produce)
		return err
	}); err != nil {
		return 0, err
	}
	elapsed := time.Since(began)

	fetched, err := leader.Fetch(ctx, t.topic, 0)
	if err != nil {
		return 0, err
	}
	got, err := raw.Batches(fetched.RecordBatches)
	if err != nil || len(got) < 2 || !bytes.Equal(got[0].Records, before.Records) || !bytes.Equal(got[len(got)-1].Records, after.Records) {
		return 0, fmt.Errorf("the records came back as %x", fetched.RecordBatches)
	}
	if err := victim.Start(); err != nil {
		return 0, err
	}
	if err := t.cluster.AwaitInSync(ctx, t.topic); err != nil {
		return 0, err
	}
	return elapsed, t.deleteTopic(ctx)
}
