package browse

import (
	"cmp"
	"context"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// OutcomeList says what has become of the transactions of some records.
type OutcomeList struct {
	// Records leaves out those that are past their high watermark, and those of unavailable partitions.
	Records     []Outcome         `json:"records"`
	Unavailable []UnreadPartition `json:"unavailable"`
}

// Outcome is the state of one record's transaction.
type Outcome struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
	// Transaction is as in a Record, or "removed" if retention or compaction has taken the record's batch.
	Transaction string `json:"transaction,omitempty"`
}

const removedRecord = "removed"

// outcomeRequest asks a leader about some offsets, by partition.
type outcomeRequest struct {
	Topic   metadata.UUID
	Offsets map[int32][]int64
}

var outcomeQuery = query.Query[outcomeRequest, OutcomeList]{Name: "records-outcomes", Answer: answerOutcomes}

func answerOutcomes(ctx context.Context, n *query.Node, o outcomeRequest) (list OutcomeList, _ error) {
	for index, offsets := range o.Offsets {
		outcomes, err := outcomesIn(ctx, n, metadata.PartitionID{Topic: o.Topic, Index: index}, offsets)
		if err != nil {
			list.Unavailable = append(list.Unavailable, UnreadPartition{index, err.Error()})
		}
		list.Records = append(list.Records, outcomes...)
	}
	return list, nil
}

// outcomesIn looks only at the headers of batches, and fetches each batch once at most.
func outcomesIn(ctx context.Context, n *query.Node, id metadata.PartitionID, offsets []int64) ([]Outcome, error) {
	l, err := openLog(ctx, n, id)
	if err != nil {
		return nil, err
	}
	var (
		outcomes []Outcome
		batches  []batchWithState
	)
	for _, offset := range slices.Compact(slices.Sorted(slices.Values(offsets))) {
		if offset >= l.watermark {
			break
		}
		for len(batches) > 0 && int64(batches[0].LastOffset()) < offset {
			batches = batches[1:]
		}
		if len(batches) == 0 && offset >= l.start {
			batches, err = l.batchesAt(ctx, offset)
			if err != nil {
				return nil, err
			}
		}
		outcome := Outcome{id.Index, offset, removedRecord}
		if len(batches) > 0 && int64(batches[0].BaseOffset()) <= offset && batches[0].Count() > 0 {
			outcome.Transaction = batches[0].transaction
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

// Outcomes tells the present state of the transactions of some records, whose offsets are given by partition.
// The cursor is that of the page which had the records, so that a topic that was made again is refused.
func (c Browser) Outcomes(ctx context.Context, topic, cursor string, offsets map[int32][]int64) (OutcomeList, error) {
	highest := int32(AllPartitions)
	for index := range offsets {
		highest = max(highest, index)
	}
	t, err := c.topicWith(topic, highest)
	if err != nil {
		return OutcomeList{}, err
	}
	if cursor != "" {
		if _, err := parseCursor(cursor, t); err != nil {
			return OutcomeList{}, err
		}
	}
	parts := query.InParallel(byLeader(c.Metadata(), t.ID, offsets), func(leader ids.Node, led map[int32][]int64) (OutcomeList, error) {
		part, err := askLeader(ctx, c, outcomeQuery, leader, outcomeRequest{t.ID, led})
		if err != nil {
			for index := range led {
				part.Unavailable = append(part.Unavailable, UnreadPartition{index, err.Error()})
			}
		}
		return part, nil
	})
	all := OutcomeList{Records: []Outcome{}, Unavailable: []UnreadPartition{}}
	for _, part := range parts {
		all.Records = append(all.Records, part.Records...)
		all.Unavailable = append(all.Unavailable, part.Unavailable...)
	}
	slices.SortStableFunc(all.Records, func(a, b Outcome) int { return cmp.Compare(a.Partition, b.Partition) })
	slices.SortFunc(all.Unavailable, func(a, b UnreadPartition) int { return cmp.Compare(a.Partition, b.Partition) })
	return all, nil
}
