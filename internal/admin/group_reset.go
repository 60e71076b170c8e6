package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/apierr"
)

// OffsetReset moves the offsets of a group that has no members.
type OffsetReset struct {
	Name string `json:"name"`
	// To is "earliest", "latest", "offset" or "time". The last two take the field of that name.
	To string `json:"to"`
	// Offset is brought within each partition's bounds.
	Offset *int64 `json:"offset,omitempty"`
	// Time means the first record at or after it, or else the latest offset.
	Time *time.Time `json:"time,omitempty"`
	// Topic means all its partitions, or those in Partitions. Without it, all partitions of the group's topics are moved.
	Topic      string  `json:"topic,omitempty"`
	Partitions []int32 `json:"partitions,omitempty"`
}

// ResetOutcome is what an [OffsetReset] has done.
type ResetOutcome struct {
	// Partitions counts those whose offset was set, and Lag is the group's in them now.
	Partitions int   `json:"partitions"`
	Lag        int64 `json:"lag"`
}

func (r OffsetReset) check() error {
	var wrong string
	switch {
	case r.Name == "":
		wrong = `the group is not named: send a body such as {"name":"billing","to":"earliest"}`
	case !slices.Contains([]string{"earliest", "latest", "offset", "time"}, r.To):
		wrong = fmt.Sprintf(`"to" must be earliest, latest, offset or time, not %.40q`, r.To)
	case (r.To == "offset") != (r.Offset != nil):
		wrong = `"offset" goes with "to":"offset": send both or neither`
	case (r.To == "time") != (r.Time != nil):
		wrong = `"time" goes with "to":"time": send both or neither`
	case r.Offset != nil && *r.Offset < 0:
		wrong = fmt.Sprintf("the offset must be 0 or more, not %d", *r.Offset)
	case r.Time != nil && r.Time.UnixMilli() < 0:
		wrong = "the time must not be before 1970"
	case r.Partitions != nil && r.Topic == "":
		wrong = "partitions are given without their topic: name the topic too"
	case r.Partitions != nil && len(r.Partitions) == 0:
		wrong = `"partitions" is empty: name some, or leave it out to mean all`
	default:
		return nil
	}
	return apierr.Errorf(apierr.ErrInvalid, "%s", wrong)
}

func (r OffsetReset) target() ResetTarget {
	switch {
	case r.Time != nil:
		return ResetTarget{Timestamp: r.Time.UnixMilli()}
	case r.To == "latest":
		return ResetTarget{Timestamp: Latest}
	}
	return ResetTarget{Offset: r.Offset, Timestamp: Earliest}
}

// ShareGroup is the type of a share group, as ListGroups spells it.
const ShareGroup = "share"

// Group is what a reset needs to know of a group.
type Group struct {
	Type        string
	Coordinator ids.Node
	Members     int
	// Topics are those in which the group has an offset, or which its members read or last read.
	Topics []string
}

// GroupFinder looks a group up, or says why it cannot.
type GroupFinder func(ctx context.Context, name string) (Group, error)

// ResetGroup sets a group's offsets, as [SetOffsets] does.
func ResetGroup(ctx context.Context, c Cluster, find GroupFinder, r OffsetReset) (ResetOutcome, error) {
	if err := r.check(); err != nil {
		return ResetOutcome{}, err
	}
	g, err := find(ctx, r.Name)
	if err != nil {
		return ResetOutcome{}, err
	}
	if g.Members > 0 {
		return ResetOutcome{}, activeGroup(r.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, ChangeTimeout)
	defer cancel()
	partitions, err := r.partitions(ctx, c, g.Topics)
	if err != nil {
		return ResetOutcome{}, err
	}
	targets, ends, err := r.target().Resolve(func(q OffsetQuery) (Offsets, error) { return offsetsForReset(ctx, c, partitions, q) }, nil)
	if err != nil {
		return ResetOutcome{}, err
	}
	outcome := ResetOutcome{Partitions: len(partitions)}
	for id, target := range targets {
		outcome.Lag += max(ends[id]-target, 0)
	}
	switch err := SetOffsets(ctx, c, g, r.Name, partitions, targets); {
	case HasMembers(err): // a member has joined meanwhile
		return ResetOutcome{}, activeGroup(r.Name)
	case err != nil && !errors.As(err, new(Refusal)):
		return ResetOutcome{}, fmt.Errorf(
			"broker %d has not answered, so the offsets may or may not have been moved: %w", g.Coordinator, err)
	default:
		return outcome, classify(err)
	}
}

func activeGroup(name string) error {
	return apierr.Errorf(apierr.ErrConflict,
		"group %.250q has members, which would overwrite the new offsets: stop its consumers, and try again once it is empty", name)
}

// partitions returns the partitions that a reset moves, given the group's topics.
func (r OffsetReset) partitions(ctx context.Context, c Cluster, topics []string) (moved []Partition, _ error) {
	if r.Topic != "" {
		topics = []string{r.Topic}
	}
	if len(topics) == 0 {
		return nil, apierr.Errorf(apierr.ErrConflict, "group %.250q has no offsets, so its topics are not known: name a topic", r.Name)
	}
	for _, name := range topics {
		t, err := c.Topic(ctx, name)
		if err != nil {
			return nil, err
		}
		if len(r.Partitions) == 0 {
			moved = append(moved, t.Partitions...)
		}
		for _, index := range slices.Compact(slices.Sorted(slices.Values(r.Partitions))) {
			if index < 0 || int(index) >= len(t.Partitions) {
				return nil, apierr.Errorf(apierr.ErrNotFound,
					"topic %s has no partition %d: its last is %d", name, index, len(t.Partitions)-1)
			}
			moved = append(moved, t.Partitions[index])
		}
	}
	return moved, nil
}

// offsetsForReset asks each leader once, and fails unless every partition gets an answer.
func offsetsForReset(ctx context.Context, t Transport, partitions []Partition, q OffsetQuery) (Offsets, error) {
	if i := slices.IndexFunc(partitions, Partition.Offline); i >= 0 {
		return nil, Unavailable("%s has no leader, so no offset was moved: bring its replicas back", partitions[i])
	}
	found := Offsets{}
	for leader, led := range byLeader(partitions) {
		listed, err := ListOffsets(ctx, t, leader, led, q)
		if err != nil {
			return nil, Unavailable("a leader has not answered, so no offset was moved: %v: try again in a moment", err)
		}
		for id, answer := range listed {
			if answer.Err != nil {
				return nil, fmt.Errorf("no offset was moved, because of %s: %w", id, classify(answer.Err))
			}
			found[id] = answer.Offset
		}
	}
	return found, nil
}
