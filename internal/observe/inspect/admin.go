package inspect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/apierr"
)

const (
	// changeTimeout bounds a change, of which the slowest is a topic with many thousand partitions.
	changeTimeout = 30 * time.Second
	// catchUpInterval is how often this process looks whether it has learnt of its own change.
	catchUpInterval = 2 * time.Millisecond
)

// unavailable is the error for what may well work in a moment.
func unavailable(format string, args ...any) error {
	return apierr.Errorf(quorum.ErrUnreachable, format, args...)
}

// askController has the controller make a change, through a broker that is in touch with it. What
// this process shows afterwards includes the change.
func askController[Response kmsg.Response](ctx context.Context, c *Cluster, req kmsg.Request) (none Response, _ error) {
	image := c.Metadata()
	roll := c.callRoll(ctx, image)
	if roll.leader == quorum.NoLeader {
		return none, unavailable("the cluster has no controller: bring most of the voters back, and try again")
	}
	brokers := slices.Concat(c.Local(), slices.Sorted(maps.Keys(roll.answered)))
	i := slices.IndexFunc(brokers, func(id ids.Node) bool { return image.Broker(id).IsActive() && roll.follows(id) })
	if i < 0 {
		return none, unavailable("no active broker is in touch with the controller: start one, and try again")
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	resp, err := c.Ask(ctx, brokers[i], req)
	if err != nil {
		return none, fmt.Errorf("broker %d has not answered, so the change may or may not have been made: %w", brokers[i], err)
	}
	c.catchUp(ctx, brokers[i])
	return resp.(Response), nil
}

// catchUp waits a little for this process to know what a broker does.
func (c *Cluster) catchUp(ctx context.Context, broker ids.Node) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s, err := standingQuery.ask(ctx, c, broker, struct{}{})
	for err == nil && c.Metadata().Index < s.Index {
		select {
		case <-time.After(catchUpInterval):
		case <-ctx.Done():
			return
		}
	}
}

// verdict turns a broker's refusal into an error of the class that gives it its HTTP status.
func verdict(code int16, message *string) error {
	err := kerr.TypedErrorForCode(code)
	if err == nil {
		return nil
	}
	text := err.Description
	if message != nil && *message != "" {
		text = *message
	}
	text = fmt.Sprintf("%.1000s (%s)", strings.TrimSuffix(text, "."), err.Message)
	among := func(codes ...error) bool {
		return slices.ContainsFunc(codes, func(e error) bool { return errors.Is(err, e) })
	}
	switch {
	case among(kerr.UnknownTopicOrPartition, kerr.UnknownTopicID):
		return apierr.Errorf(apierr.ErrNotFound, "%s: check the name in the list of topics", text)
	case among(kerr.TopicAlreadyExists):
		return apierr.Errorf(apierr.ErrConflict, "%s: choose another name, or delete that topic first", text)
	case among(kerr.TopicDeletionDisabled, kerr.PolicyViolation):
		return apierr.Errorf(apierr.ErrConflict, "%s", text)
	case among(kerr.InvalidTopicException, kerr.InvalidPartitions, kerr.InvalidReplicationFactor, kerr.InvalidConfig, kerr.InvalidRequest):
		return apierr.Errorf(apierr.ErrInvalid, "%s", text)
	case among(kerr.InvalidCommitOffsetSize):
		return apierr.Errorf(apierr.ErrInvalid, "%s: name fewer partitions at a time", text)
	case err.Retriable:
		return unavailable("%s: see the cluster's overview for what is wrong, and try again", text)
	}
	return errors.New(text)
}
