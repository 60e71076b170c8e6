package isr_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// This file stands in for replica.Partition in the scripts. It asks package isr for every decision, in the order in which
// Partition does, carries the decision out on a real log, and prints it.

// maxLag is replica.lag.time.max.ms. Lag is measured in 32 steps, so a step is one second.
const maxLag = 32 * time.Second

// cluster is the replicas of one partition, and the metadata.
type cluster struct {
	t              *testing.T
	out            strings.Builder
	now            time.Time
	minISR         int
	maxLagMessages int64
	image          *metadata.Image
	committed      metadata.Partition
	brokers        []*broker
	names          map[recordID]string
}

// recordID identifies a record, as only one leader writes in an epoch.
type recordID struct {
	epoch  record.Epoch
	offset record.Offset
}

type broker struct {
	*cluster
	id  ids.Node
	log *log.Log
	// state is the last committed state that this broker has learned.
	state   metadata.Partition
	leader  *isr.Leader
	offline bool
	// purge is what the script says that compaction has removed here.
	purge   log.Purge
	waiting []write
}

// write is a record whose producer waits for an answer.
type write struct {
	name        string
	leader      *isr.Leader
	end         record.Offset
	allReplicas bool
}

func newBroker(c *cluster, id ids.Node) *broker {
	store, err := log.OpenManager(log.ManagerOptions{FS: vfs.NewMem(), Dir: "/", Codecs: record.NewCodecs()})
	c.check(err)
	c.t.Cleanup(func() { c.check(store.Close()) })
	l, err := store.Open(log.ID{Topic: "t", TopicID: [16]byte{1}}, config.DefaultTopic())
	c.check(err)
	return &broker{cluster: c, id: id, log: l, state: c.committed}
}

func (c *cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) printf(format string, args ...any) { fmt.Fprintf(&c.out, format+"\n", args...) }

func (c *cluster) broker(id ids.Node) *broker {
	return c.brokers[slices.Index(c.committed.Replicas, id)]
}

func (c *cluster) apply(r metadata.Record) {
	draft := c.image.Edit()
	c.check(draft.Apply(r))
	c.image = &draft.Image
}

// errorName returns Kafka's name for an error. kerr still has an older one for NOT_LEADER_OR_FOLLOWER.
func errorName(err error) string {
	return strings.Replace(kerr.TypedErrorForCode(errcode.Of(err)).Message, "FOR_PARTITION", "OR_FOLLOWER", 1)
}

// records lists the records between two offsets, each with its leader epoch.
func (b *broker) records(from, to record.Offset) (list []string) {
	for o := from; o < to; o++ {
		epoch := b.log.EpochAt(o)
		list = append(list, fmt.Sprintf("%s@%d", b.names[recordID{epoch, o}], epoch))
	}
	return list
}

func (b *broker) printLog() {
	bounds := b.log.Bounds()
	words := slices.Concat(slices.Repeat([]string{"-"}, int(bounds.Start)),
		b.records(bounds.Start, bounds.HighWatermark), []string{"|"}, b.records(bounds.HighWatermark, bounds.End))
	b.printf("log %d: %s", b.id, strings.Join(words, " "))
}

func (c *cluster) printLogs() {
	for _, b := range c.brokers {
		b.printLog()
	}
}

// learn gives the broker the committed state, and with it its role.
func (b *broker) learn() {
	b.state = b.committed
	if b.leader != nil && b.leader.Epoch != b.state.LeaderEpoch {
		b.resign()
	}
	if b.state.Leader != b.id || b.offline {
		return
	}
	if b.leader == nil {
		b.leader = new(isr.NewLeader(b.id, b.state.LeaderEpoch, b.log.Bounds(), b.now))
	}
	b.leader.SetISR(&b.state, b.minISR)
	b.review()
	b.advance()
}

func (b *broker) resign() {
	b.leader.Resigned = true
	b.leader = nil
}

func (b *broker) view() isr.View {
	return isr.View{Image: b.image, Bounds: b.log.Bounds(), Now: b.now, MaxLag: maxLag, MaxLagMessages: b.maxLagMessages}
}

func (b *broker) review() (propose bool) {
	before := slices.Clone(b.leader.Followers)
	propose = b.leader.Review(b.view())
	for i, f := range b.leader.Followers {
		if f.Joining && !before[i].Joining {
			b.printf("leader %d: follower %d may join the ISR", b.id, f.ID)
		}
	}
	return propose
}

func (b *broker) advance() {
	if b.leader.AdvanceHighWatermark(b.log.Bounds().End) {
		b.log.SetHighWatermark(b.leader.HighWatermark)
		b.printf("leader %d: high watermark %d", b.id, b.leader.HighWatermark)
	}
}

func (b *broker) alterPartition(accepted bool) {
	if !b.review() {
		b.printf("nothing to propose")
		return
	}
	self := controller.Sender{ID: b.id, Epoch: b.image.Broker(b.id).Epoch}
	change := b.leader.Proposal(b.state.ID, self, b.view())
	var members []ids.Node
	var epochs []metadata.BrokerEpoch
	for _, member := range change.ISR {
		members, epochs = append(members, member.ID), append(epochs, member.Epoch)
	}
	b.printf("proposes ISR %v with broker epochs %v, in partition epoch %d", members, epochs, change.PartitionEpoch)
	if accepted {
		b.leader.RecordAcceptance(change)
	}
}

func (b *broker) produce(name string, allReplicas bool) {
	if allReplicas && b.leader.UnderMinISR {
		b.printf("producer of %s: NOT_ENOUGH_REPLICAS", name)
		return
	}
	batch, err := record.NewCodecs().Build(record.Plain(record.None), []record.Record{{Value: []byte(name)}})
	b.check(err)
	appended, err := b.log.AppendAsLeader(batch, b.leader.Epoch)
	b.check(err)
	b.names[recordID{b.leader.Epoch, appended.First}] = name
	b.waiting = append(b.waiting, write{name, b.leader, appended.Next, allReplicas})
	b.printf("leader %d: appends %s at offset %d", b.id, name, appended.First)
	b.leader.RecordAppend(appended.Next, b.now, maxLag)
	b.advance()
}

func (b *broker) answerProducers() {
	b.waiting = slices.DeleteFunc(b.waiting, func(w write) bool {
		ready, err := w.leader.Answer(w.end, w.allReplicas, b.offline)
		if err != nil {
			b.printf("producer of %s: %s", w.name, errorName(err))
		} else if ready {
			b.printf("producer of %s: acknowledged", w.name)
		}
		return ready
	})
}

type fetchRequest struct {
	isr.Position
	follower    ids.Node
	brokerEpoch metadata.BrokerEpoch
	maxRecords  int
	losesAnswer bool
}

type fetchResponse struct {
	err       error
	bounds    log.Bounds
	diverging *controller.EpochEnd
	batches   []byte
	purge     log.Purge
}

func (b *broker) nextFetch() fetchRequest {
	bounds := b.log.Bounds()
	at := isr.Position{Offset: bounds.End, LogStart: bounds.Start, LeaderEpoch: b.state.LeaderEpoch, LastEpoch: b.log.LastEpoch()}
	return fetchRequest{Position: at, follower: b.id, brokerEpoch: b.image.Broker(b.id).Epoch, maxRecords: 1000}
}

// replicate has followers fetch in silence until they have caught up, and then prints the logs.
func (c *cluster) replicate(followers []*broker) {
	const rounds = 3 // to copy, to prove the copy, and to hear the high watermark
	for range rounds {
		for _, b := range followers {
			b.fetch(b.nextFetch())
		}
	}
	c.out.Reset()
	c.printLogs()
}

func (b *broker) fetch(req fetchRequest) {
	b.printf("follower %d: fetches offset %d, last epoch %d", b.id, req.Offset, req.LastEpoch)
	resp := b.broker(b.state.Leader).serve(req)
	if !req.losesAnswer {
		b.follow(resp)
	}
}

// serve is the leader's side of a fetch.
func (b *broker) serve(req fetchRequest) (resp fetchResponse) {
	resp.bounds = b.log.Bounds()
	resp.err = isr.CheckLeaderEpoch(req.LeaderEpoch, b.state.LeaderEpoch)
	if resp.err != nil {
		return resp
	}
	local := isr.LocalLog{Bounds: resp.bounds, PartitionStart: resp.bounds.Start}
	local.Epoch, local.EpochEnd = isr.EndOfEpoch(req.LastEpoch, b.state.LeaderEpoch, true, b.log.EndOffsetForEpoch)
	diverged, err := isr.CheckPosition(req.Position, true, local)
	if diverged {
		b.printf("leader %d: diverged, epoch %d ends at offset %d", b.id, local.Epoch, local.EpochEnd)
		resp.diverging = &controller.EpochEnd{Epoch: local.Epoch, End: local.EpochEnd}
	}
	if diverged || err != nil {
		resp.err = err
		return resp
	}

	f := b.leader.Follower(req.follower)
	resp.purge = b.leader.PurgeToTell(b.purge)
	if b.image.Format() < metadata.Format2 && f.MustCopyAgain(req.Position, resp.bounds.Start, resp.purge, &b.state) {
		resp.err = log.ErrStale
		return resp
	}
	if b.leader.RecordFetch(f, req.brokerEpoch, req.Position, b.now) {
		b.review()
		b.advance()
	} else {
		b.printf("leader %d: the fetch proves nothing", b.id)
	}
	resp.bounds = b.log.Bounds()
	if end := min(resp.bounds.End, req.Offset+record.Offset(req.maxRecords)); req.Offset < end {
		records, err := b.log.Read(req.Offset, end, 1<<20, true)
		b.check(err)
		defer records.Release()
		resp.batches = make([]byte, records.Len())
		_, err = records.ReadAt(resp.batches, 0)
		b.check(err)
	}
	return resp
}

// follow is the follower's side of a fetch.
func (b *broker) follow(resp fetchResponse) {
	bounds := b.log.Bounds()
	if len(resp.batches) > 0 {
		resp.err = b.log.AcceptPurge(resp.purge)
	}
	switch {
	case errors.Is(resp.err, log.ErrStale) && isr.CountedOn(&b.state, b.id):
		b.printf("follower %d: is stale, but keeps its log while the controller counts on it", b.id)
	case errors.Is(resp.err, log.ErrStale):
		b.printf("follower %d: is stale, and discards its log", b.id)
		b.check(b.log.Discard(resp.bounds.Start))
	case errors.Is(resp.err, kerr.OffsetOutOfRange):
		b.printf("follower %d: gets OFFSET_OUT_OF_RANGE, and the leader's log starts at offset %d", b.id, resp.bounds.Start)
		if b.admitCut(resp.bounds.Start, bounds.Start) {
			b.check(b.log.Reset(resp.bounds.Start))
		}
	case resp.err != nil:
		b.printf("follower %d: gets %s", b.id, errorName(resp.err))
	case resp.diverging != nil:
		to := isr.TruncationPoint(resp.diverging.Epoch, resp.diverging.End, b.log.EndOffsetForEpoch)
		if b.admitCut(to, to) {
			b.check(b.log.Truncate(to))
		}
	default:
		b.check(b.log.AppendAsFollower(resp.batches, b.state.LeaderEpoch))
		b.log.SetHighWatermark(resp.bounds.HighWatermark)
		b.check(b.log.AdvanceStart(resp.bounds.Start))
	}
	b.printLog()
}

func (b *broker) admitCut(to, from record.Offset) bool {
	bounds := b.log.Bounds()
	cut := isr.Cut{Follower: b.id, Bounds: bounds, To: to, Epoch: b.log.EpochAt(max(from, bounds.Start))}
	verdict := cut.Judge(b.state.Elections, b.image.Format())
	verb := map[isr.Verdict]string{isr.Obey: "drops", isr.SetAside: "sets aside", isr.Dispute: "disputes the leader, and keeps"}[verdict]
	b.printf("follower %d: %s %s", b.id, verb, strings.Join(b.records(from, bounds.End), " "))
	return verdict != isr.Dispute
}
