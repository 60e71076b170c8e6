package protocol

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// errorPlace is where an error goes in a response that has several places for one. A client looks for each error only
// where Kafka puts it. The functions of this file say where that is, for the APIs whose structure does not show it.
type errorPlace int

const (
	// inEntries is each partition, or whatever else the request lists. If it lists nothing, it is the top level.
	inEntries errorPlace = iota
	// atTop is the top level of the response, which then lists nothing.
	atTop
	// atBoth is the top level and each entry.
	atBoth
)

func alwaysAtTop(int16, ResponseError) errorPlace  { return atTop }
func alwaysAtBoth(int16, ResponseError) errorPlace { return atBoth }

func atTopUnlessOfTopic(_ int16, e ResponseError) errorPlace { return atTopIf(e.Topic == "") }

func atBothUnlessOfTopic(_ int16, e ResponseError) errorPlace {
	if e.Topic == "" {
		return atBoth
	}
	return inEntries
}

func fetchErrors(version int16, e ResponseError) errorPlace {
	return atTopIf(version >= 7 && e.isOneOf(kerr.FetchSessionIDNotFound, kerr.InvalidFetchSessionEpoch, kerr.FetchSessionTopicIDError))
}

func shareSessionErrors(_ int16, e ResponseError) errorPlace {
	return atTopIf(e.isOneOf(kerr.ShareSessionNotFound, kerr.InvalidShareSessionEpoch, kerr.ShareSessionLimitReached,
		kerr.GroupAuthorizationFailed, kerr.UnsupportedVersion))
}

func metadataErrors(version int16, e ResponseError) errorPlace {
	return atTopIf(version >= 13 && e.isOneOf(kerr.RebootstrapRequired))
}

func offsetFetchErrors(version int16, e ResponseError) errorPlace {
	return atTopIf(version >= 2 && !e.isOfOneOffset())
}

func offsetDeleteErrors(_ int16, e ResponseError) errorPlace { return atTopIf(!e.isOfOneOffset()) }

func leaveGroupErrors(version int16, e ResponseError) errorPlace {
	return atTopIf(version < 3 || !e.isOneOf(kerr.UnknownMemberID, kerr.FencedInstanceID))
}

func addPartitionsErrors(version int16, e ResponseError) errorPlace {
	return atTopIf(version >= 4 && e.isOneOf(kerr.ClusterAuthorizationFailed))
}

func atTopIf(top bool) errorPlace {
	if top {
		return atTop
	}
	return inEntries
}

// isOfOneOffset reports whether the error is about one partition's committed offset, and not about the whole group.
func (e ResponseError) isOfOneOffset() bool {
	return e.isOneOf(kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.TopicAuthorizationFailed,
		kerr.UnstableOffsetCommit, kerr.GroupSubscribedToTopic)
}

func (e ResponseError) isOneOf(errs ...*kerr.Error) bool {
	return slices.ContainsFunc(errs, func(other *kerr.Error) bool { return other.Code == e.Code })
}
