package admin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/apierr"
)

// Unavailable returns the error for something that may well work in a moment.
func Unavailable(format string, args ...any) error {
	return apierr.Errorf(quorum.ErrUnreachable, format, args...)
}

// classify gives a [Refusal] a remedy, and the class that decides its HTTP status. Other errors pass unchanged.
func classify(err error) error {
	refusal, refused := errors.AsType[Refusal](err)
	if !refused {
		return err
	}
	text := fmt.Sprintf("%.1000s (%s)", strings.TrimSuffix(cmp.Or(refusal.Message, refusal.Code.Description), "."), refusal.Code.Message)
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
	case refusal.Code.Retriable:
		return Unavailable("%s: see the cluster's overview for what is wrong, and try again", text)
	}
	return errors.New(text)
}
