package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	tableTopic = "table"
	tableKeys  = 8
	// pastRetention is enough for a tombstone to be written, rolled, compacted and removed.
	pastRetention = 5 * time.Second
)

// compactionSettings can have every compacted topic, the internal ones too, roll and lose its tombstones within faultTime.
func compactionSettings(r *rand.Rand, compacting bool) []string {
	if !compacting {
		return []string{"log.cleaner.backoff.ms=2000"}
	}
	return []string{
		fmt.Sprint("log.cleaner.delete.retention.ms=", pick(r, 0, 500, 1000)), fmt.Sprint("log.cleaner.backoff.ms=", pick(r, 700, 1000)),
		"log.cleaner.max.compaction.lag.ms=1000",
	}
}

// stayAway keeps a broker down or cut off until the others have removed tombstones and markers that it lacks.
func (s *simulation) stayAway() {
	m, d := s.anyBroker(), pastRetention+between(s.rand, longestFault-pastRetention)
	if s.rand.IntN(3) == 0 {
		s.isolate(m, d)
	} else {
		s.takeDownFor(m, m.Kill, d)
	}
}

// compactedLoad is the load on compacted topics. One writer sets and deletes the keys of a topic, in transactions that
// it commits or aborts, and another makes groups and deletes them.
type compactedLoad struct {
	*Cluster
	cancel context.CancelFunc
	done   sync.WaitGroup

	mu sync.Mutex
	// updates are the writer's transactions, in order. A record's value is the index of its update.
	updates       []update
	deletedGroups map[string]bool
	failure       error
}

type update struct {
	// deletes has each key that it writes, and says whether that is with a tombstone.
	deletes map[string]bool
	commit  commitState
}

// startTable returns nil in a scenario that has no table.
func (s *simulation) startTable() *compactedLoad {
	if !s.compacting {
		return nil
	}
	creation := s.creation(&topic{name: tableTopic, partitions: 1, compact: true})
	s.must(kerr.ErrorForCode(Ask[*kmsg.CreateTopicsResponse](s.anyBroker(), creation).Topics[0].ErrorCode))
	ctx, cancel := context.WithCancel(s.ctx)
	t := &compactedLoad{Cluster: s.Cluster, cancel: cancel, deletedGroups: map[string]bool{}}
	r := rand.New(rand.NewPCG(s.rand.Uint64(), 0))
	t.done.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			t.History.add("tab", "the writer ends: "+t.write(ctx, r).Error())
		}
	})
	t.done.Go(func() { s.follow(ctx, tableTopic, 1, t.consumed, kgo.FetchIsolationLevel(kgo.ReadCommitted())) })
	brokers := s.Brokers()
	t.done.Go(func() { t.churnGroups(ctx, brokers) })
	return t
}

func (t *compactedLoad) stop() {
	if t != nil {
		t.cancel()
		t.done.Wait()
	}
}

// write is one run of the writer. After any doubt it ends, and its successor fences it.
func (t *compactedLoad) write(ctx context.Context, r *rand.Rand) error {
	ctx, kill := context.WithCancel(ctx)
	client := newClient(t, append(impatient(), kgo.WithContext(ctx),
		kgo.TransactionalID(tableTopic), kgo.TransactionTimeout(5*time.Second), kgo.ProduceRequestTimeout(1500*time.Millisecond),
		kgo.DefaultProduceTopic(tableTopic), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()),
	)...)
	defer client.Close()
	defer kill()
	step, cancel := context.WithTimeout(ctx, stepLimit)
	_, _, err := client.ProducerID(step)
	cancel()
	for err == nil {
		err = errors.Join(t.transact(ctx, client, r), ctx.Err())
	}
	return err
}

func (t *compactedLoad) transact(ctx context.Context, client *kgo.Client, r *rand.Rand) error {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	deletes := map[string]bool{}
	for range 3 {
		deletes[strconv.Itoa(r.IntN(tableKeys))] = r.IntN(3) == 0
	}
	t.mu.Lock()
	n := len(t.updates)
	t.updates = append(t.updates, update{deletes: deletes})
	t.mu.Unlock()

	failures := make(chan error, len(deletes))
	for key, tombstone := range deletes {
		rec := &kgo.Record{Key: []byte(key)}
		if !tombstone {
			rec.Value = []byte(strconv.Itoa(n))
		}
		client.Produce(ctx, rec, func(_ *kgo.Record, err error) { failures <- err })
	}
	for range deletes {
		select {
		case err := <-failures:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	time.Sleep(300*time.Millisecond + between(r, time.Second)) // so that a replica mostly stops inside a transaction
	if r.IntN(3) == 0 {
		return client.EndTransaction(ctx, kgo.TryAbort)
	}
	t.decide(n, asked)
	if err := client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return err
	}
	t.decide(n, confirmed)
	return nil
}

func (t *compactedLoad) decide(n int, state commitState) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.updates[n].commit = state
}

func (t *compactedLoad) consumed(rec *kgo.Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if rec.Value != nil && t.updates[number(rec.Value)].commit == unasked {
		t.failure = fmt.Errorf("a record of update %s was read from %s, which nobody has asked to commit", rec.Value, tableTopic)
	}
}

// churnGroups commits an offset for one group after another, and deletes each a while later. It sends each
// commit once, since a retry could leave a first try to arrive after the deletion.
func (t *compactedLoad) churnGroups(ctx context.Context, brokers []*Machine) {
	var made []string
	for n := 0; ctx.Err() == nil; n++ {
		time.Sleep(time.Second)
		seed := brokers[n%len(brokers)]
		commit := kmsg.NewPtrOffsetCommitRequest()
		commit.Version, commit.Group = 8, fmt.Sprint("passing-", n)
		commit.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: tableTopic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{}}}}
		stored, err := tryCoordinator[*kmsg.OffsetCommitResponse](seed, commit.Group, commit)
		if err == nil && stored.Topics[0].Partitions[0].ErrorCode == 0 {
			made = append(made, commit.Group)
		}
		if len(made) < 3 {
			continue
		}
		group := made[0]
		made = made[1:]
		deleted, err := tryCoordinator[*kmsg.DeleteGroupsResponse](seed, group, &kmsg.DeleteGroupsRequest{Groups: []string{group}})
		if err == nil && deleted.Groups[0].ErrorCode == 0 {
			t.mu.Lock()
			t.deletedGroups[group] = true
			t.mu.Unlock()
		}
	}
}

// tryCoordinator sends a request once to the broker that another names as a group's coordinator.
func tryCoordinator[R kmsg.Response](seed *Machine, group string, req kmsg.Request) (resp R, err error) {
	found, err := Try[*kmsg.FindCoordinatorResponse](seed, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: group}, time.Second)
	if err == nil {
		err = kerr.ErrorForCode(found.ErrorCode)
	}
	if err != nil {
		return resp, err
	}
	return Try[R](seed.cluster.Node(ids.Node(found.NodeID)), req, time.Second)
}

// checkTable reads the files of each replica that could be elected, whenever checkInvariants has just read the disks. By them,
// every key of the table must have its last committed value, and no deleted group an offset.
func (s *simulation) checkTable() error {
	if s.table == nil || time.Since(s.checked.at) > 0 {
		return nil
	}
	return s.checkCompacted()
}

func (s *simulation) checkCompacted() error {
	t, image := s.table, s.Metadata()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure != nil {
		return t.failure
	}
	return errors.Join(s.checkElectable(image, tableTopic, t.checkStored), s.checkElectable(image, metadata.OffsetsTopic, t.checkGroups))
}

func (s *simulation) checkElectable(image *metadata.Image, topic string, check func(*record.Codecs, []record.Batch) error) error {
	for p := range image.TopicNamed(topic).Partitions() {
		for _, id := range p.Replicas {
			if !p.Trusted(id) || !s.intact(s.Node(id)) {
				continue
			}
			batches, err := s.batches(s.Node(id), topic, p.ID)
			if err == nil {
				err = check(s.checked.codecs, batches)
			}
			if err != nil {
				return fmt.Errorf("%s-%d on broker %d (%s): %w", topic, p.ID.Index, id, describe(p), err)
			}
		}
	}
	return nil
}

// checkStored needs mu. A commit is confirmed before its marker is written, so it looks at the table both as it is and
// as it will be if what is undecided is committed.
func (t *compactedLoad) checkStored(codecs *record.Codecs, batches []record.Batch) error {
	decided, eventual := liveValues{}, liveValues{}
	for i, outcome := range outcomes(batches) {
		var err error
		if outcome == committed {
			err = decided.apply(codecs, batches[i])
		}
		if outcome != aborted && !batches[i].Control() {
			err = errors.Join(err, eventual.apply(codecs, batches[i]))
		}
		if err != nil {
			return err
		}
	}
	if err := t.checkValues(decided); err != nil && t.checkValues(eventual) != nil {
		return err
	}
	return nil
}

// checkValues checks that each key is as the last confirmed update left it, or a later one that may have been
// committed. It needs mu.
func (t *compactedLoad) checkValues(live liveValues) error {
	for k := range tableKeys {
		key := strconv.Itoa(k)
		allowed := map[string]bool{"": true}
		for n, u := range t.updates {
			tombstone, writes := u.deletes[key]
			if !writes || u.commit == unasked {
				continue
			}
			if u.commit == confirmed {
				clear(allowed)
			}
			if tombstone {
				allowed[""] = true
			} else {
				allowed[strconv.Itoa(n)] = true
			}
		}
		if !allowed[live[key]] {
			return fmt.Errorf("key %s has the value %q, but the committed updates allow only %q", key, live[key], slices.Sorted(maps.Keys(allowed)))
		}
	}
	return nil
}

// checkGroups needs mu.
func (t *compactedLoad) checkGroups(codecs *record.Codecs, batches []record.Batch) error {
	live := liveValues{}
	for _, b := range batches {
		if b.Transactional() {
			continue // only the pipeline's group has those
		}
		if err := live.apply(codecs, b); err != nil {
			return err
		}
	}
	for key := range live {
		var offset kmsg.OffsetCommitKey
		if offset.ReadFrom([]byte(key)) == nil && offset.Version <= 1 && t.deletedGroups[offset.Group] {
			return fmt.Errorf("the deleted group %s has an offset", offset.Group)
		}
	}
	return nil
}

// compactedAlike returns nil if every replica of the table and of the internal topics shows a consumer the same live
// values, with no transaction open, and those of the table are the committed ones.
func (s *simulation) compactedAlike() error {
	if s.table == nil {
		return nil
	}
	for _, topic := range []string{tableTopic, metadata.OffsetsTopic, metadata.TransactionsTopic} {
		for p := range s.Metadata().TopicNamed(topic).Partitions() {
			var first liveValues
			for _, id := range p.Replicas {
				live, err := s.Node(id).fetchLive(topic, p.ID.Index, 0)
				if err != nil {
					return err
				}
				if first == nil {
					first = live
				}
				if !maps.Equal(live, first) {
					return fmt.Errorf("%s-%d has %q on broker %d, but %q on broker %d", topic, p.ID.Index, first, p.Replicas[0], live, id)
				}
			}
			if topic != tableTopic {
				continue
			}
			if err := s.table.checkValues(first); err != nil { // without mu, as the writers have stopped
				return fmt.Errorf("fetching %s: %w", topic, err)
			}
		}
	}
	return nil
}
