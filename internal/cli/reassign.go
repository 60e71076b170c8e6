package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/admin"
)

// reassignBatch stays well below the 10,000 records that a controller writes for one request.
const reassignBatch = 1000

type rebalanceCluster struct {
	DryRun bool `help:"Show the moves, and make none."`
}

func (*rebalanceCluster) Help() string {
	return examples("kserve cluster rebalance --dry-run", "kserve cluster rebalance")
}

func (c *rebalanceCluster) Execute(ctx context.Context, s *Session) error {
	return s.reassign(ctx, planRebalance, c.DryRun, true)
}

type drainBroker struct {
	ID     int32 `arg:"" help:"The broker, which may be down."`
	DryRun bool  `help:"Show the moves, and make none."`
}

func (*drainBroker) Help() string {
	return "Stop the broker afterwards: while it runs, new topics and a rebalance use it again.\n\n" +
		examples("kserve cluster drain 3 --dry-run", "kserve cluster drain 3")
}

func (c *drainBroker) Execute(ctx context.Context, s *Session) error {
	return s.reassign(ctx, func(l admin.Layout) ([]move, error) { return planDrain(l, c.ID) }, c.DryRun, false)
}

// reassign makes a plan, starts its moves and waits for them. With everyLeader, partitions that do not move return
// to their preferred leaders too.
func (s *Session) reassign(ctx context.Context, planner func(admin.Layout) ([]move, error), dryRun, everyLeader bool) error {
	if err := s.checkNothingMoves(ctx); err != nil {
		return err
	}
	l, err := s.Layout(ctx)
	if err != nil {
		return err
	}
	moves, err := planner(l)
	if err != nil {
		return err
	}
	rows, goals := NewTable("TOPIC", "PARTITION", "FROM", "TO"), make(map[admin.TopicPartition][]int32)
	for _, m := range moves {
		rows.Add(m.Topic, Number(m.Partition), Numbers(m.From), Numbers(m.To))
		goals[m.TopicPartition] = m.To
	}
	for _, p := range l.Partitions() {
		if goals[p.TopicPartition] != nil && p.Offline() {
			return fmt.Errorf("%s has no leader to be copied from: start one of the brokers %s first", p.TopicPartition,
				Numbers(p.Replicas))
		}
		if goals[p.TopicPartition] == nil && everyLeader && awaitsElection(p) {
			goals[p.TopicPartition] = p.Replicas
		}
	}
	text := "No replica needs to move.\n"
	if len(moves) > 0 {
		text = rows.String()
	}
	if err := show(s, moves, text); err != nil {
		return err
	}
	if dryRun {
		s.Note("This is a dry run: nothing changes.")
		return nil
	}
	if err = s.startMoves(ctx, moves); err == nil {
		err = s.follow(ctx, goals)
	}
	if err != nil && interrupted(ctx) {
		return errors.New("interrupted: the cluster finishes the moves that have begun; run this again afterwards")
	}
	return err
}

// checkNothingMoves fails while a reassignment is under way, because its partitions then list both old and new replicas.
func (s *Session) checkNothingMoves(ctx context.Context) error {
	ctx, cancel := s.step(ctx)
	defer cancel()
	resp, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, s.Client)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	switch {
	case err != nil:
		return fmt.Errorf("cannot list the moves under way: %w", err)
	case len(resp.Topics) > 0:
		return fmt.Errorf("partitions of topic %q are still moving: try again when they have arrived", resp.Topics[0].Topic)
	}
	return nil
}

func (s *Session) startMoves(ctx context.Context, moves []move) error {
	for batch := range slices.Chunk(moves, reassignBatch) {
		var req kadm.AlterPartitionAssignmentsReq
		for _, m := range batch {
			req.Assign(m.Topic, m.Partition, m.To)
		}
		ctx, cancel := s.step(ctx)
		resp, err := s.Kadm.AlterPartitionAssignments(ctx, req)
		cancel()
		if err != nil {
			return fmt.Errorf("cannot move partitions: %w", err)
		}
		for _, r := range resp.Sorted() {
			if r.Err != nil {
				return fmt.Errorf("%w; other moves go on",
					Refused("move", admin.TopicPartition{Topic: r.Topic, Partition: r.Partition}.String(), r.Err, r.ErrMessage))
			}
		}
	}
	return nil
}

// awaitsElection reports whether the preferred leader could lead and does not.
func awaitsElection(p admin.Partition) bool {
	return !p.Offline() && p.Leader != p.Replicas[0] && slices.Contains(p.ISR, p.Replicas[0])
}

// follow reports progress until each partition has its replicas and is led by the first, or is deleted.
func (s *Session) follow(ctx context.Context, goals map[admin.TopicPartition][]int32) error {
	reported := -1
	return Await(ctx, func() (bool, error) {
		l, err := s.Layout(ctx)
		if err != nil || len(goals) == 0 {
			return true, err
		}
		var (
			toElect kadm.TopicsSet
			pending int
		)
		for _, p := range l.Partitions() {
			switch goal := goals[p.TopicPartition]; {
			case goal == nil:
			case !slices.Equal(p.Replicas, goal):
				pending++
			case awaitsElection(p):
				pending++
				toElect.Add(p.Topic, p.Partition)
			}
		}
		if pending != reported {
			reported = pending
			s.Note(fmt.Sprintf("%d of %s in place", len(goals)-pending, Count(len(goals), "partition")))
		}
		return pending == 0, s.elect(ctx, toElect)
	})
}

func (s *Session) elect(ctx context.Context, partitions kadm.TopicsSet) error {
	if len(partitions) == 0 {
		return nil
	}
	ctx, cancel := s.step(ctx)
	defer cancel()
	results, err := s.Kadm.ElectLeaders(ctx, kadm.ElectPreferredReplica, partitions)
	for _, topic := range results {
		for _, r := range topic {
			if !kerr.IsRetriable(r.Err) && !errors.Is(r.Err, kerr.ElectionNotNeeded) {
				err = cmp.Or(err, Refused("elect a leader for",
					admin.TopicPartition{Topic: r.Topic, Partition: r.Partition}.String(), r.Err, r.ErrMessage))
			}
		}
	}
	return err
}
