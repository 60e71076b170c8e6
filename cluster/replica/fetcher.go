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
	nudges  chan struct{}

	// Guarded by Manager.applyMu: how many partitions it has, and whether some are new to it.
	assigned int
	fresh    bool

	// The rest belongs to its goroutine.
	cursors map[metadata.PartitionID]cursor // as the leader's side of the session has them
	// moved holds the partitions to look at before the next request.
	moved []metadata.PartitionID
	// resting holds partitions left out after an error or for the throttle, until the given time.
	resting                 map[metadata.PartitionID]time.Time
	sessionID, sessionEpoch int32
}

func (m *Manager) newFetcher(leader *metadata.Broker) *fetcher {
	return &fetcher{
		m: m, leader: leader, changed: workset.New[metadata.PartitionID](), nudges: make(chan struct{}, 1),
		cursors: map[metadata.PartitionID]cursor{}, resting: map[metadata.PartitionID]time.Time{},
	}
}

func (m *Manager) startFetcher(leader *metadata.Broker) *fetcher {
	f := m.newFetcher(leader)
	ctx, stop := context.WithCancel(m.ctx)
	f.stop = stop
	m.done.Go(func() { f.run(ctx) })
	m.done.Go(func() { f.nudge(ctx) })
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
			f.sessionEpoch = openingEpoch // the answer is lost, and with it what the session has told
			retry.Sleep(ctx)
			continue
		}
		retry.Reset()
		f.sessionID, f.sessionEpoch = resp.SessionID, f.sessionEpoch%math.MaxInt32+1
		if f.sessionID == 0 {
			f.sessionEpoch = openingEpoch
		}
		if !f.absorb(resp) && f.sessionID == 0 {
			retry.Sleep(ctx) // the leader has yet to learn of this broker, and will not park its fetch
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

// nudge ends the parked fetch when there are partitions to add, which would otherwise wait out
// replica.fetch.wait.max.ms. To the leader, a follower's empty fetch outside any session means just
// that. It needs its own connection, as the other is held by the very fetch that it is to end.
func (f *fetcher) nudge(ctx context.Context) {
	client := f.connect()
	defer client.Close()
	for {
		select {
		case <-f.nudges:
			req := f.blankRequest()
			req.MaxWaitMillis, req.SessionEpoch = 0, closingEpoch
			_, _ = f.exchange(ctx, client, req) // a lost nudge costs one wait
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

// nextRequest names what differs from the session's view, or everything if it opens a session.
func (f *fetcher) nextRequest() *kmsg.FetchRequest {
	req := f.blankRequest()
	req.SessionID, req.SessionEpoch = f.sessionID, f.sessionEpoch
	opening := f.sessionEpoch == openingEpoch

	for id := range f.changed.Take() {
		delete(f.resting, id)
		f.moved = append(f.moved, id)
	}
	for id, until := range f.resting {
		if left := time.Until(until); left > 0 {
			req.MaxWaitMillis = int32(min(int64(req.MaxWaitMillis), left.Milliseconds()+1))
		} else {
			delete(f.resting, id)
			f.moved = append(f.moved, id)
		}
	}
	// One look at each. A second could find it fit again after the first had it forgotten, and as the leader
	// forgets last, a partition that this side counts on would drop out of the session for good.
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
				req.ForgottenTopics = append(req.ForgottenTopics, kmsg.FetchRequestForgottenTopic{TopicID: id.Topic, Partitions: []int32{id.Index}})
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
	if _, resting := f.resting[id]; resting || p == nil {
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

// absorb hands each partition its part of a response, and reports whether any had records.
func (f *fetcher) absorb(resp *kmsg.FetchResponse) (copied bool) {
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			answer := &t.Partitions[i]
			id := metadata.PartitionID{Topic: t.TopicID, Index: answer.Partition}
			c, ok := f.cursors[id]
			if !ok {
				continue
			}
			if c.pacing != unpaced && len(answer.RecordBatches) > 0 {
				f.m.followerThrottle.spend(len(answer.RecordBatches), c.pacing == counted, time.Now())
				if from, _ := f.m.followerThrottle.allowance(0); c.pacing == held && time.Now().Before(from) {
					f.resting[id] = from
				}
			}
			if err := c.p.follow(c.position, answer); err != nil {
				f.m.complain("a replica cannot copy from its leader; trying again", c.p, err)
				f.resting[id] = time.Now().Add(f.m.Config.ReplicaFetchBackoff)
				// No real position equals this one, so the partition is named in a request again.
				f.cursors[id] = cursor{p: c.p, position: position{Position: isr.Position{Offset: isr.UnknownOffset}}}
			}
			f.moved = append(f.moved, id)
			copied = copied || len(answer.RecordBatches) > 0
		}
	}
	return copied
}
