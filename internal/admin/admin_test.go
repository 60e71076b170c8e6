package admin_test

import (
	"context"
	"errors"
	"maps"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestTopicChanges(t *testing.T) {
	overBothTransports(t, func(t *testing.T, s *subject) {
		ctx, c := t.Context(), s.cluster
		set := func(name, value string) admin.ConfigChange {
			return admin.ConfigChange{Set: map[string]string{name: value}}
		}
		for what, tc := range map[string]struct{ got, class error }{
			"a name that is taken":     {admin.CreateTopic(ctx, c, admin.NewTopic{Name: "t"}), apierr.ErrConflict},
			"too many replicas":        {admin.CreateTopic(ctx, c, admin.NewTopic{Name: "u", Factor: new(int32(4))}), apierr.ErrInvalid},
			"no more partitions":       {admin.AddPartitions(ctx, c, "t", admin.PartitionCount{Partitions: 2}), apierr.ErrInvalid},
			"an unknown setting":       {admin.ConfigureTopic(ctx, c, "t", set("colour", "red")), apierr.ErrInvalid},
			"deleting an absent topic": {admin.DeleteTopic(ctx, c, "u"), apierr.ErrNotFound},
		} {
			if !errors.Is(tc.got, tc.class) {
				t.Errorf("%s: got %v, want the class %q", what, tc.got, tc.class)
			}
		}

		must.NoError(t, admin.AddPartitions(ctx, c, "t", admin.PartitionCount{Partitions: 3}))
		must.NoError(t, admin.ConfigureTopic(ctx, c, "t", set("retention.ms", "5")))
		time.Sleep(time.Second)
		if got := s.partitions(); len(got) != 3 || got[2].Offline() || got[2].UnderReplicated() || len(got[2].Replicas) != 3 {
			t.Errorf("got the partitions %#v, want three, each with three replicas in sync", got)
		}
		if got := s.Fleet.Metadata().TopicNamed("t").Overrides["retention.ms"]; got != "5" {
			t.Errorf("retention.ms is %q, want 5", got)
		}

		must.NoError(t, admin.DeleteTopic(ctx, c, "t"))
		time.Sleep(time.Second)
		if _, err := c.Topic(ctx, "t"); !errors.Is(err, admin.UnknownTopicError{Name: "t"}) {
			t.Errorf("after the deletion: got %v, want an unknown topic", err)
		}
	})
}

func TestApplyPassesOverHarmlessCodes(t *testing.T) {
	overBothTransports(t, func(t *testing.T, s *subject) {
		again := admin.TopicSpec{Name: "t", Partitions: 1, ReplicationFactor: 1}
		err := admin.Apply(t.Context(), s.cluster, ids.NoNode, admin.CreateTopicsRequest(again))
		if refusal, _ := errors.AsType[admin.Refusal](err); !errors.Is(err, kerr.TopicAlreadyExists) || refusal.Message == "" {
			t.Errorf("got %v, want TOPIC_ALREADY_EXISTS with the broker's words", err)
		}
		must.NoError(t, admin.Apply(t.Context(), s.cluster, ids.NoNode, admin.CreateTopicsRequest(again), kerr.TopicAlreadyExists))
	})
}

func TestEachViewSeesItsPartOfALog(t *testing.T) {
	overBothTransports(t, func(t *testing.T, s *subject) {
		s.write(3)
		s.beginTransaction()
		p := s.partitions()[0]
		leader, follower := ids.Node(p.Leader), ids.Node(p.Replicas[1])
		for what, tc := range map[string]struct {
			broker ids.Node
			query  admin.OffsetQuery
			want   int64
			err    error
		}{
			"the start":                  {leader, admin.OffsetQuery{Timestamp: admin.Earliest}, 0, nil},
			"the high watermark":         {leader, admin.OffsetQuery{Timestamp: admin.Latest}, 4, nil},
			"the last stable offset":     {leader, admin.OffsetQuery{Timestamp: admin.Latest, View: admin.ReadCommitted}, 3, nil},
			"a time after every record":  {leader, admin.OffsetQuery{Timestamp: math.MaxInt64}, -1, nil},
			"the leader's log end":       {leader, admin.OffsetQuery{Timestamp: admin.Latest, View: admin.LeaderLog}, 4, nil},
			"a follower's log end":       {follower, admin.OffsetQuery{Timestamp: admin.Latest, View: admin.ReplicaLog}, 4, nil},
			"a follower taken to lead":   {follower, admin.OffsetQuery{Timestamp: admin.Latest, View: admin.LeaderLog}, -1, kerr.NotLeaderForPartition},
			"a consumer asks a follower": {follower, admin.OffsetQuery{Timestamp: admin.Latest}, -1, kerr.NotLeaderForPartition},
		} {
			listed, err := admin.ListOffsets(t.Context(), s.cluster, tc.broker, []admin.Partition{p}, tc.query)
			must.NoError(t, err)
			if got := listed[p.TopicPartition]; got.Offset != tc.want || !errors.Is(got.Err, tc.err) {
				t.Errorf("%s: got %d and %v, want %d and %v", what, got.Offset, got.Err, tc.want, tc.err)
			}
		}
	})
}

func TestKnownOffsetsLeavesOutWhatNoLeaderTells(t *testing.T) {
	overBothTransports(t, func(t *testing.T, s *subject) {
		s.write(3)
		partitions := s.partitions()
		for what, leader := range map[string]int32{"no leader": -1, "a broker that does not lead": partitions[1].Replicas[1]} {
			partitions[1].Leader = leader
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			got := admin.KnownOffsets(ctx, s.cluster, partitions, admin.OffsetQuery{Timestamp: admin.Latest})
			cancel()
			if want := (admin.Offsets{partitions[0].TopicPartition: 3}); !maps.Equal(got, want) {
				t.Errorf("%s: got %v, want %v", what, got, want)
			}
		}
	})
}

func TestACursorReadsBatchByBatch(t *testing.T) {
	overBothTransports(t, func(t *testing.T, s *subject) {
		s.write(2)
		if got := s.write(3); got != (admin.Produced{Partition: 0, Offset: 2}) {
			t.Errorf("the second batch went to %+v, want offset 2 of partition 0", got)
		}
		s.beginTransaction()
		p := s.partitions()[0]
		cursor := admin.CursorAt(p, 0)
		// The third fetch stops before the open transaction, and the fourth reads it.
		for i, want := range []record.Offset{2, 5, 5, 6} {
			answer, err := cursor.Fetch(t.Context(), s.cluster, ids.Node(p.Leader), admin.FetchOptions{MaxBytes: 1, ReadCommitted: i < 3})
			must.NoError(t, err)
			if batch, _, err := record.Split(answer.RecordBatches); err == nil {
				cursor.Pass(batch)
			}
			if cursor.Next != want {
				t.Fatalf("fetch %d has led to offset %d, want %d", i, cursor.Next, want)
			}
		}

		cursor.Next++ // as if the reader had seen a record that the leader has lost
		answer, err := cursor.Fetch(t.Context(), s.cluster, ids.Node(p.Leader), admin.FetchOptions{MaxBytes: 1})
		must.NoError(t, err)
		if answer.DivergingEpoch.EndOffset != 6 {
			t.Errorf("got %+v, want the logs to diverge at offset 6", answer)
		}
	})
}

func TestResettingAGroup(t *testing.T) {
	overBothTransports(t, func(t *testing.T, s *subject) {
		s.write(5)
		groups := s.Admin
		var first kadm.Offsets
		first.AddOffset("t", 0, 1, -1)
		must.NoError(t, groups.CommitAllOffsets(t.Context(), "g", first))

		reset := admin.OffsetReset{Name: "g", To: "offset", Offset: new(int64(2))}
		outcome, err := admin.ResetGroup(t.Context(), s.cluster, s.Fleet.Inspect().FindGroup, reset)
		must.NoError(t, err)
		committed, err := groups.FetchOffsets(t.Context(), "g")
		must.NoError(t, err)
		if outcome != (admin.ResetOutcome{Partitions: 2, Lag: 3}) || committed["t"][0].At != 2 || committed["t"][1].At != 0 {
			t.Errorf("got %+v and %+v, want the offsets 2 and 0, with a lag of 3", outcome, committed)
		}
	})
}

func TestAResetStaysWithinTheLog(t *testing.T) {
	id := admin.TopicPartition{Topic: "t"}
	const early, late = 1000, 2000
	list := func(q admin.OffsetQuery) (admin.Offsets, error) {
		return admin.Offsets{id: map[int64]int64{admin.Earliest: 10, admin.Latest: 20, early: 13, late: -1}[q.Timestamp]}, nil
	}
	at15 := admin.Offsets{id: 15}
	for what, tc := range map[string]struct {
		target    admin.ResetTarget
		committed admin.Offsets
		want      int64
	}{
		"earliest":                   {admin.ResetTarget{Timestamp: admin.Earliest}, nil, 10},
		"latest":                     {admin.ResetTarget{Timestamp: admin.Latest}, nil, 20},
		"a time":                     {admin.ResetTarget{Timestamp: early}, nil, 13},
		"a time after every record":  {admin.ResetTarget{Timestamp: late}, nil, 20},
		"an offset":                  {admin.ResetTarget{Offset: new(int64(11))}, nil, 11},
		"an offset before the start": {admin.ResetTarget{Offset: new(int64(9))}, nil, 10},
		"an offset past the end":     {admin.ResetTarget{Offset: new(int64(21))}, nil, 20},
		"a shift":                    {admin.ResetTarget{Shift: new(int64(-2))}, at15, 13},
		"the longest shift back":     {admin.ResetTarget{Shift: new(int64(math.MinInt64))}, at15, 10},
		"the longest shift ahead":    {admin.ResetTarget{Shift: new(int64(math.MaxInt64))}, at15, 20},
		"no shift, with no offset":   {admin.ResetTarget{Shift: new(int64(0))}, nil, 20},
	} {
		if targets, ends, err := tc.target.Resolve(list, tc.committed); err != nil || targets[id] != tc.want || ends[id] != 20 {
			t.Errorf("%s: got %v, the ends %v and %v, want %d and the end 20", what, targets, ends, err, tc.want)
		}
	}
	if _, _, err := (admin.ResetTarget{Shift: new(int64(1))}).Resolve(list, nil); err == nil || !strings.Contains(err.Error(), "t-0") {
		t.Errorf("a shift with no offset: got %v, want an error that names t-0", err)
	}
}

func TestRetryEndsWithSuccessAnErrorOrTheContext(t *testing.T) {
	failed, expired := errors.New("failed"), errors.New("expired")
	for what, tc := range map[string]struct {
		doneAt, failsAt, tries int
		want                   error
	}{
		"success":     {doneAt: 2, tries: 2},
		"an error":    {failsAt: 2, tries: 2, want: failed},
		"the context": {tries: 3, want: expired},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeoutCause(t.Context(), 4*time.Second, expired)
			defer cancel()
			tries := 0
			err := admin.Retry(ctx, backoff.New(time.Second, time.Minute), func() (bool, error) {
				tries++
				if tries == tc.failsAt {
					return false, failed
				}
				return tries == tc.doneAt, nil
			})
			if !errors.Is(err, tc.want) || tries != tc.tries {
				t.Errorf("%s: got %v after %d tries, want %v after %d", what, err, tries, tc.want, tc.tries)
			}
		})
	}
}
