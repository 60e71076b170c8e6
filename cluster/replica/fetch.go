package replica

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// watermarkLinger is how long a new high watermark waits for records that it can be sent with. Sending it at once would
// double the round trips for a producer that waits for each write.
const watermarkLinger = 10 * time.Millisecond

const (
	// fewRegions is how many partitions of an answer may have records while the broker is short of memory for answers.
	fewRegions = 16
	// fileRetry is how long a fetch waits before it reads again, if too many files were open for it to get any records.
	fileRetry = 50 * time.Millisecond
)

// Connection is the connection that a fetch came over. [protocol.Call] says what its methods do.
type Connection interface {
	Park() bool
	Crowded() bool
	FreeFiles()
	FreeCache()
}

// Caller is who sends a fetch.
type Caller struct {
	// Principal owns the session that the fetch opens. Nobody else can use or close it.
	Principal string
	// MayRead is asked whenever a partition is read for a consumer. If nil, all may be read.
	MayRead func(image *metadata.Image, topic string) bool
}

// IsFollowers reports whether a fetch claims to come from a follower. [Manager.Fetch] believes that claim, so the
// caller has to authorize it.
func IsFollowers(req *kmsg.FetchRequest) bool { return readerOf(req).isFollower() }

// Fetch answers a consumer or a follower. If the connection can park the request, Fetch waits until there are enough
// records, there is something else to tell, or the time is up. The regions are the records of the response's
// partitions, in order. The caller must release them.
func (m *Manager) Fetch(
	ctx context.Context, req *kmsg.FetchRequest, from Caller, over Connection,
) (*kmsg.FetchResponse, []protocol.Region) {
	who, now := readerOf(req), time.Now()
	resp := kmsg.NewPtrFetchResponse()
	if who.isFollower() && req.SessionEpoch == closingEpoch && len(req.Topics) == 0 {
		m.sessions.interrupt(who.replica.ID) // See fetcher.runInterrupter.
	}
	s, err := m.sessions.acquire(req, who, from.Principal, !who.isFollower() || m.image.Load().Broker(who.replica.ID) != nil, now)
	if err != nil {
		resp.ErrorCode = errcode.Of(err)
		return resp, nil
	}
	s.add(req)
	if !isFull(req) {
		s.forget(req)
		if len(s.entries) == 0 && !who.isFollower() {
			// As in Kafka, a session that is left empty ends, and the request counts as one without.
			m.sessions.end(s)
			s.add(req)
		}
	}
	if from.MayRead != nil {
		s.checkACLs(m.image.Load().ACLs)
	}

	maxBytes := min(req.MaxBytes, m.Config.FetchMaxBytes)
	f := fetch{
		m: m, session: s, over: over, mayRead: from.MayRead, minBytes: int(min(req.MinBytes, maxBytes)), maxBytes: int(maxBytes),
		deadline: now.Add(time.Duration(req.MaxWaitMillis) * time.Millisecond),
	}
	// A follower's opening fetch returns at once, since nothing could interrupt it before its
	// session exists.
	f.urgent = req.MaxWaitMillis <= 0 || who.isFollower() && s.id != 0 && isFull(req) || !who.isFollower() && len(s.entries) == 0
	for !f.examine() {
		if !over.Park() {
			break
		}
		f.closeFiles()
		f.wait(ctx)
	}
	regions := f.respond(resp)
	if m.sessions.release(s) {
		resp.SessionID = s.id
	}
	return resp, regions
}

func readerOf(req *kmsg.FetchRequest) reader {
	replica := controller.Sender{ID: ids.Node(req.ReplicaID), Epoch: metadata.NoBrokerEpoch}
	if req.Version >= 15 {
		replica = controller.Sender{ID: ids.Node(req.ReplicaState.ID), Epoch: metadata.BrokerEpoch(req.ReplicaState.Epoch)}
	}
	if replica.ID >= 0 {
		return reader{replica: replica}
	}
	return reader{
		replica: controller.Sender{ID: ids.NoNode}, anyReplica: req.Version >= 11, committedOnly: req.IsolationLevel != 0, rack: req.Rack,
	}
}

// fetch is one request being answered.
type fetch struct {
	m *Manager
	*session
	over               Connection
	mayRead            func(*metadata.Image, string) bool
	minBytes, maxBytes int
	deadline           time.Time
	// urgent is set once the answer should go out whatever its size.
	urgent bool
}

// examine reads the entries that may have something new, and reports whether to answer now.
func (f *fetch) examine() bool {
	if f.collect() {
		f.urgent = true
	}
	var sent, available, regions int
	crowded, outOfFiles := f.over.Crowded(), false
	unfinished := f.waiting[:0]
	for _, e := range f.waiting {
		if e.forgotten {
			continue
		}
		if !e.isExamined {
			e.isExamined = true
			f.examined = append(f.examined, e)
		}
		if e.result.records != nil {
			e.result.records.Release() // It is read again, so that the byte limits hold for the whole answer.
		}
		// The first batch goes out whole, whatever the limits, or its reader would never get past it.
		room := min(e.maxBytes, f.maxBytes-sent)
		if outOfFiles && sent > 0 || crowded && regions >= fewRegions {
			room = 0
		}
		e.result = f.read(e, room, sent == 0)
		outOfFiles = outOfFiles || e.result.outOfFiles
		if e.result.loading && f.m.Tier.Reader.Full() {
			f.over.FreeCache()
		}
		size := 0
		if e.result.records != nil {
			size = e.result.records.Len()
			regions++
		}
		sent += size
		if e.result.more && (sent > 0 || !e.result.outOfFiles) {
			size = max(size, e.maxBytes)
		}
		available += size
		e.isWaiting = e.result.records != nil || e.result.more || e.result.loading || !e.result.heldUntil.IsZero()
		if e.isWaiting {
			unfinished = append(unfinished, e)
		}
		f.updateDeadline(e)
	}
	f.waiting = unfinished
	if outOfFiles && regions < fewRegions {
		f.over.FreeFiles()
	}
	if outOfFiles && regions == 0 {
		f.answerBy(time.Now().Add(fileRetry))
	}
	return f.urgent || available >= f.minBytes
}

// closeFiles releases the records that are on disk, so that a fetch keeps no file open while it waits. They are read
// again after the wait.
func (f *fetch) closeFiles() {
	for _, e := range f.waiting {
		if records, ok := e.result.records.(*log.Range); ok {
			records.Release()
			e.result.records = nil
		}
	}
}

func (f *fetch) read(e *entry, maxBytes int, atLeastOne bool) readResult {
	if f.mayRead != nil {
		if err := f.authorize(e); err != nil {
			e.detach()
			return failedRead(err)
		}
	}
	if !f.useIDs && e.topic == (metadata.UUID{}) {
		t := f.m.image.Load().TopicNamed(e.key.name)
		if t == nil {
			return failedRead(kerr.UnknownTopicOrPartition)
		}
		e.topic = t.ID
	}
	p, err := f.m.Partition(metadata.PartitionID{Topic: e.topic, Index: e.key.index})
	if p != e.partition {
		e.detach()
		e.partition = p
	}
	if errors.Is(err, kerr.UnknownTopicID) {
		err = f.missing(e)
	}
	if err != nil {
		if t := f.m.image.Load().Topic(e.topic); t != nil {
			e.name = t.Name
		}
		return failedRead(err)
	}
	e.name = p.logID.Topic
	return p.read(e, f.who, maxBytes, atLeastOne)
}

// missing is the error for an entry whose topic id is unknown. A consumer that has been reading the
// topic is told what became of its name.
func (f *fetch) missing(e *entry) error {
	switch {
	case !f.useIDs:
		return kerr.UnknownTopicOrPartition
	case e.name == "" || f.who.isFollower():
		return kerr.UnknownTopicID
	}
	if t := f.m.image.Load().TopicNamed(e.name); t != nil && t.Partition(e.key.index) != nil {
		return kerr.InconsistentTopicID
	}
	return kerr.UnknownTopicOrPartition
}

// authorize returns an error if the consumer may not read the entry's topic, whether or not that topic exists.
func (f *fetch) authorize(e *entry) error {
	image, name := f.m.image.Load(), e.key.name
	if f.useIDs {
		name = e.name
		if t := image.Topic(e.topic); t != nil {
			name = t.Name
		}
		if name == "" {
			return kerr.UnknownTopicID
		}
	}
	if !f.mayRead(image, name) {
		return kerr.TopicAuthorizationFailed
	}
	return nil
}

// updateDeadline brings the answer forward if an entry's result calls for that.
func (f *fetch) updateDeadline(e *entry) {
	switch res := &e.result; {
	case res.diverged != nil, res.preferredReplica != nil, res.err != nil && !f.who.isFollower():
		f.urgent = true
	case res.err != nil:
		// Leader and follower learn of a change at different moments. Rather than have the follower
		// back off and ask again, tell it once and read the entry again when the metadata changes.
		f.urgent = f.urgent || errcode.Of(res.err) != errcode.Of(e.lastSent.err)
		if !e.isBlocked {
			e.isBlocked = true
			f.blocked = append(f.blocked, e)
		}
	case f.who.isFollower() && f.id != 0 && res.records == nil && e.changed():
		f.answerBy(time.Now().Add(watermarkLinger))
	case !res.heldUntil.IsZero():
		f.answerBy(res.heldUntil)
	}
}

func (f *fetch) answerBy(deadline time.Time) {
	if deadline.Before(f.deadline) {
		f.deadline = deadline
	}
}

// changed reports whether the client has yet to hear the entry's watermarks.
func (e *entry) changed() bool {
	return e.isNew || e.result.highWatermark != e.lastSent.highWatermark ||
		e.result.stable != e.lastSent.stable || e.result.logStart != e.lastSent.logStart
}

func (f *fetch) wait(ctx context.Context) {
	if f.timer == nil {
		f.timer = time.NewTimer(time.Until(f.deadline))
	} else {
		f.timer.Reset(time.Until(f.deadline))
	}
	defer f.timer.Stop()
	select {
	case <-f.wake:
	case <-f.timer.C:
		f.urgent = true
	case <-ctx.Done():
		f.urgent = true
	}
}
