package leader

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator/share/inflight"
	"github.com/kserve-broker/kserve/protocol"
)

// FetchRequest asks for records from the partitions of a session.
type FetchRequest struct {
	inflight.Demand
	MinBytes, MaxBytes int
	Deadline           time.Time
	// Check returns why the consumer may not read a partition, or nil. It is asked again after each wait.
	Check func(metadata.PartitionID) error
}

// Fetched is one partition's answer to a fetch.
type Fetched struct {
	Partition metadata.PartitionID
	Err       error
	Acquired  []inflight.Acquired
	// Records holds the acquired offsets, and is nil if there are none. The caller must release it.
	Records protocol.Region
}

// fetch is one request being answered. Its limits on records and bytes go down as it acquires.
type fetch struct {
	FetchRequest
	m       *Manager
	session *Session
	rules   inflight.Rules
	reader  *replica.Reader
	parts   []fetchPart
}

// fetchPart is one partition of a fetch.
type fetchPart struct {
	Fetched
	entry     *entry
	partition *partition
	// wasRead says that the log has been looked at. It is not while the partition is loading, or its window is full.
	wasRead bool
}

// Fetch acquires records for a session's consumer. If the connection can park the request, Fetch waits until there are
// enough records, all partitions have failed, or the time is up. It leaves out the partitions of which there is nothing to tell.
func (m *Manager) Fetch(ctx context.Context, s *Session, req FetchRequest, over replica.Connection) []Fetched {
	settings := m.Settings(s.group.id)
	f := &fetch{FetchRequest: req, m: m, session: s, rules: rulesOf(settings), reader: replica.NewReader(over, settings.ReadCommitted)}
	defer f.close()
	m.recheck(ctx, s.group.id, f.begin())
	if f.MaxRecords <= 0 || f.MaxBytes <= 0 {
		for i := range f.parts {
			f.parts[i].Err = f.Check(f.parts[i].Partition)
		}
		return f.finish()
	}
	mayWait := time.Now().Before(f.Deadline)
	for ctx.Err() == nil && !s.ended.Load() {
		ready, enough := f.survey()
		if (enough || !mayWait) && f.acquire(ctx, ready) {
			break
		}
		if !mayWait || enough && len(ready) == 0 || !slices.ContainsFunc(f.parts, func(part fetchPart) bool { return part.Err == nil }) {
			break
		}
		mayWait = over.Park() && f.reader.Wait(ctx, f.Deadline)
	}
	return f.finish()
}

// begin takes the session's partitions, and returns those that are new in it.
func (f *fetch) begin() (arrivals []metadata.PartitionID) {
	f.m.mu.Lock()
	defer f.m.mu.Unlock()
	f.parts = make([]fetchPart, len(f.session.entries))
	for i, e := range f.session.entries {
		f.parts[i] = fetchPart{Fetched: Fetched{Partition: e.id}, entry: e}
		if e.isNew {
			e.isNew = false
			arrivals = append(arrivals, e.id)
		}
	}
	return arrivals
}

// survey returns the partitions that have records to acquire, and reports whether those reach the request's minimum.
func (f *fetch) survey() (ready []*fetchPart, enough bool) {
	var total int
	for i := range f.parts {
		part := &f.parts[i]
		if part.Err == nil {
			part.Err = f.resolve(part)
		}
		if part.Err != nil {
			continue
		}
		var bytes int
		bytes, part.wasRead, part.Err = part.partition.available(f, max(f.MinBytes, 1))
		total += bytes
		enough = enough || part.wasRead && total >= f.MinBytes
		if bytes > 0 {
			ready = append(ready, part)
		}
	}
	return ready, enough
}

// resolve finds a part's share partition, if the consumer may read it.
func (f *fetch) resolve(part *fetchPart) (err error) {
	if err := f.Check(part.Partition); err != nil || part.partition != nil {
		return err
	}
	part.partition, err = f.m.load(f.session, part.Partition)
	if err == nil {
		part.partition.watch(f.reader)
	}
	return err
}

// acquire takes records from the partitions in turn, and reports whether there is anything to tell at once.
func (f *fetch) acquire(ctx context.Context, ready []*fetchPart) (answer bool) {
	f.confirm(ctx, ready)
	for _, part := range ready {
		if part.Err == nil && f.MaxRecords > 0 {
			part.Acquired, part.Records, part.Err = part.partition.acquire(ctx, f)
		}
		for _, acquired := range part.Acquired {
			f.MaxRecords -= acquired.Len()
		}
		if part.Records != nil {
			f.MaxBytes -= part.Records.Len()
		}
		answer = answer || part.Records != nil || part.Err != nil
	}
	return answer
}

// confirm fails the partitions of which this broker cannot prove that it still leads them. The proofs run concurrently, so
// that they share one question to the quorum.
func (f *fetch) confirm(ctx context.Context, ready []*fetchPart) {
	prove := func(part *fetchPart) {
		err := f.m.Confirm(ctx, part.partition.claim)
		if err != nil {
			part.Err = kerr.NotLeaderForPartition
		}
		if errors.Is(err, kerr.NotCoordinator) {
			f.m.drop(part.partition, part.Err)
		}
	}
	var proofs sync.WaitGroup
	for i, part := range ready {
		if i < len(ready)-1 {
			proofs.Go(func() { prove(part) })
		} else {
			prove(part)
		}
	}
	proofs.Wait()
}

// finish returns the answers. The partitions that had records go last in the next fetch, so that none is starved.
func (f *fetch) finish() (answers []Fetched) {
	f.m.mu.Lock()
	defer f.m.mu.Unlock()
	served := map[*entry]int{}
	for _, part := range f.parts {
		if part.Err != nil || part.Records != nil || part.wasRead && part.entry.isNews {
			answers = append(answers, part.Fetched)
			part.entry.isNews = part.Err != nil
		}
		if part.Records != nil {
			served[part.entry] = 1
		}
	}
	if len(served) > 0 {
		slices.SortStableFunc(f.session.entries, func(a, b *entry) int { return served[a] - served[b] })
	}
	return answers
}

func (f *fetch) close() {
	for _, part := range f.parts {
		if part.partition != nil {
			part.partition.unwatch(f.reader)
		}
	}
	f.reader.Close()
}
