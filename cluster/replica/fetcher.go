package replica

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/cluster/replica/workset"
	"github.com/kserve-broker/kserve/protocol"
)

// followerFetchVersion is the Fetch version that followers send: it has topic ids, the last
// fetched epoch and the follower's broker epoch.
const followerFetchVersion = 17

// fetcher copies all the partitions that one run of one peer leads, through one fetch session.
type fetcher struct {
	m      *Manager
	leader *metadata.Broker
	stop   context.CancelFunc
	// changed holds the partitions whose role may have changed.
	changed *workset.Set[metadata.PartitionID]
	// interrupts asks runInterrupter to end the parked fetch.
	interrupts chan struct{}

	// assigned counts the fetcher's partitions, and hasNew says that some are new to it. Manager.applyMu guards both.
	assigned int
	hasNew   bool

	// Only the fetcher's goroutine uses the remaining fields.
	cursors map[metadata.PartitionID]cursor // as the leader's side of the session has them
	// moved holds the partitions to look at before the next request.
	moved []metadata.PartitionID
	// delayed holds the partitions that are left out until a given time, after an error or for the throttle.
	delayed                 map[metadata.PartitionID]time.Time
	sessionID, sessionEpoch int32
}

func (m *Manager) newFetcher(leader *metadata.Broker) *fetcher {
	return &fetcher{
		m: m, leader: leader, changed: workset.New[metadata.PartitionID](), interrupts: make(chan struct{}, 1),
		cursors: map[metadata.PartitionID]cursor{}, delayed: map[metadata.PartitionID]time.Time{},
	}
}

func (m *Manager) startFetcher(leader *metadata.Broker) *fetcher {
	f := m.newFetcher(leader)
	ctx, stop := context.WithCancel(m.ctx)
	f.stop = stop
	m.done.Go(func() { f.run(ctx) })
	m.done.Go(func() { f.runInterrupter(ctx) })
	return f
}

func (f *fetcher) connect() *protocol.Client {
	return protocol.NewClient(f.m.Dialer, f.leader.PeerAddr(), f.m.Image().PeerClientID(f.m.Config.ID, f.leader))
}

func (f *fetcher) run(ctx context.Context) {
	client := f.connect()
	defer client.Close()
	retry := backoff.New(2*time.Millisecond, f.m.Config.ReplicaFetchBackoff)
	for ctx.Err() == nil {
		resp, err := f.exchange(ctx, client, f.nextRequest())
		if err != nil {
			f.m.Logger.Debug("a fetch from the leader failed", "leader", f.leader.ID, "error", err)
			f.sessionEpoch = openingEpoch // The answer is lost, so the two sides may disagree about the session.
			retry.Sleep(ctx)
			continue
		}
		retry.Reset()
		f.sessionID, f.sessionEpoch = resp.SessionID, f.sessionEpoch%math.MaxInt32+1
		if f.sessionID == 0 {
			f.sessionEpoch = openingEpoch
		}
		if !f.processResponse(resp) && f.sessionID == 0 {
			retry.Sleep(ctx) // The leader has yet to learn of this broker, and will not park its fetch.
		}
	}
}

func (f *fetcher) exchange(ctx context.Context, client *protocol.Client, req *kmsg.FetchRequest) (*kmsg.FetchResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, f.m.Config.ReplicaSocketTimeout)
	defer cancel()
	answer, err := client.Do(ctx, req)
	if err != nil {
		return nil, err
	}
	resp := answer.(*kmsg.FetchResponse)
	return resp, kerr.ErrorForCode(resp.ErrorCode)
}

// runInterrupter ends the parked fetch when there are partitions to add, which would otherwise wait for
// replica.fetch.wait.max.ms. It sends an empty fetch outside any session, which a kserve leader takes for that request.
// It needs a connection of its own, as the parked fetch holds the other one.
func (f *fetcher) runInterrupter(ctx context.Context) {
	client := f.connect()
	defer client.Close()
	for {
		select {
		case <-f.interrupts:
			req := f.blankRequest()
			req.MaxWaitMillis, req.SessionEpoch = 0, closingEpoch
			_, _ = f.exchange(ctx, client, req) // If this fails, the parked fetch merely waits its full time.
		case <-ctx.Done():
			return
		}
	}
}

func (f *fetcher) blankRequest() *kmsg.FetchRequest {
	cfg, req := f.m.Config, kmsg.NewPtrFetchRequest()
	req.Version = followerFetchVersion
	req.ReplicaState.ID, req.ReplicaState.Epoch = int32(cfg.ID), int64(f.m.epoch)
	req.MaxWaitMillis = int32(cfg.ReplicaFetchWait.Milliseconds())
	req.MinBytes, req.MaxBytes = cfg.ReplicaFetchMinBytes, cfg.ReplicaFetchResponseMaxBytes
	return req
}

// nextRequest names the partitions that differ from what the session has, or all partitions if it opens a session.
func (f *fetcher) nextRequest() *kmsg.FetchRequest {
	req := f.blankRequest()
	req.SessionID, req.SessionEpoch = f.sessionID, f.sessionEpoch
	opening := f.sessionEpoch == openingEpoch

	for id := range f.changed.Take() {
		delete(f.delayed, id)
		f.moved = append(f.moved, id)
	}
	for id, until := range f.delayed {
		if left := time.Until(until); left > 0 {
			req.MaxWaitMillis = int32(min(int64(req.MaxWaitMillis), left.Milliseconds()+1))
		} else {
			delete(f.delayed, id)
			f.moved = append(f.moved, id)
		}
	}
	// Each partition is looked at only once. Otherwise one request could both forget and add a partition. The leader
	// forgets last, so the partition would drop out of the session while this side still counts on it.
	slices.SortFunc(f.moved, metadata.PartitionID.Compare)
	for _, id := range slices.Compact(f.moved) {
		old, known := f.cursors[id]
		switch now, ok := f.cursor(id); {
		case ok && now != old:
			f.cursors[id] = now
			if !opening {
				f.include(req, id, now.position)
			}
		case !ok && known:
			delete(f.cursors, id)
			if !opening {
				req.ForgottenTopics = append(req.ForgottenTopics,
					kmsg.FetchRequestForgottenTopic{TopicID: id.Topic, Partitions: []int32{id.Index}})
			}
		}
	}
	f.moved = f.moved[:0]
	if opening {
		for id, c := range f.cursors {
			f.include(req, id, c.position)
		}
	}
	return req
}

// cursor returns where a partition stands, if it is to be fetched from this leader now.
func (f *fetcher) cursor(id metadata.PartitionID) (cursor, bool) {
	p := f.m.hosted(id)
	if _, resting := f.delayed[id]; resting || p == nil {
		return cursor{}, false
	}
	return p.cursor(f.leader.ID)
}

func (f *fetcher) include(req *kmsg.FetchRequest, id metadata.PartitionID, at position) {
	if n := len(req.Topics); n == 0 || req.Topics[n-1].TopicID != id.Topic {
		req.Topics = append(req.Topics, kmsg.FetchRequestTopic{TopicID: id.Topic})
	}
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.LogStartOffset, p.PartitionMaxBytes = id.Index, int64(at.Offset), int64(at.LogStart), int32(at.maxBytes)
	p.CurrentLeaderEpoch, p.LastFetchedEpoch = int32(at.LeaderEpoch), int32(at.LastEpoch)
	t := &req.Topics[len(req.Topics)-1]
	t.Partitions = append(t.Partitions, p)
}

// processResponse hands each partition its part of a response, and reports whether any had records.
func (f *fetcher) processResponse(resp *kmsg.FetchResponse) (copied bool) {
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			answer := &t.Partitions[i]
			id := metadata.PartitionID{Topic: t.TopicID, Index: answer.Partition}
			c, ok := f.cursors[id]
			if !ok {
				continue
			}
			if c.throttling != unthrottled && len(answer.RecordBatches) > 0 {
				f.m.followerThrottle.spend(len(answer.RecordBatches), c.throttling == counted, time.Now())
				if from, _ := f.m.followerThrottle.allowance(0); c.throttling == held && time.Now().Before(from) {
					f.delayed[id] = from
				}
			}
			if err := c.p.follow(c.position, answer); err != nil {
				f.m.warn("a replica cannot copy from its leader; trying again", c.p, err)
				f.delayed[id] = time.Now().Add(f.m.Config.ReplicaFetchBackoff)
				// No real position equals this one, so the partition is named in a request again.
				f.cursors[id] = cursor{p: c.p, position: position{Position: isr.Position{Offset: isr.UnknownOffset}}}
			}
			f.moved = append(f.moved, id)
			copied = copied || len(answer.RecordBatches) > 0
		}
	}
	return copied
}
