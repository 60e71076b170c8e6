package traffic

import (
	"cmp"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
)

// failure is one error code of a response, with what the structures around it name.
type failure struct {
	Subject
	topicID metadata.UUID
	// partition counts only if ofPartition is set.
	partition   int32
	ofPartition bool
	code        int16
	message     string
	// normal says that the code is a step of the protocol, which a healthy client takes by itself.
	normal bool
}

// isNormalStep reports whether healthy clients of a healthy cluster get an error code in the usual course of things.
//
// COORDINATOR_NOT_AVAILABLE is not among these, as the first FindCoordinator is answered only once its topic is ready.
func isNormalStep(key kmsg.Key, code int16, ofPartition bool) bool {
	switch code {
	case kerr.MemberIDRequired.Code, kerr.CoordinatorLoadInProgress.Code, kerr.ConcurrentTransactions.Code,
		kerr.UnstableOffsetCommit.Code, kerr.StaleMemberEpoch.Code, kerr.FetchSessionIDNotFound.Code, kerr.ElectionNotNeeded.Code,
		kerr.UnknownSubscriptionID.Code:
		return true
	case kerr.RebalanceInProgress.Code: // In the answer to a commit, it means that the offsets were not stored.
		return key == kmsg.Heartbeat || key == kmsg.JoinGroup || key == kmsg.SyncGroup
	case kerr.UnsupportedVersion.Code:
		return key == kmsg.ApiVersions
	case kerr.LeaderNotAvailable.Code: // A topic has it while it is created automatically, and a partition while it is offline.
		return key == kmsg.Metadata && !ofPartition
	}
	return false
}

// NormalSteps returns the names of the error codes that a response holds only as steps of the protocol.
func NormalSteps(resp kmsg.Response) (names []string) {
	normal := map[int16]bool{}
	for f := range failuresOf(nil, resp) {
		soFar, seen := normal[f.code]
		normal[f.code] = f.normal && (soFar || !seen)
	}
	for code, always := range normal {
		if always {
			names = append(names, protocol.ErrorName(code))
		}
	}
	slices.Sort(names)
	return names
}

// failuresOf yields each error of a response. It takes the group or transactional id that a response leaves
// out from the request, which may be nil. It uses reflection, so it is only for responses that are known to hold an error.
func failuresOf(req kmsg.Request, resp kmsg.Response) iter.Seq[failure] {
	return func(yield func(failure) bool) {
		var asked protocol.Subject
		if req != nil {
			asked = protocol.SubjectOf(req)
		}
		key := kmsg.Key(resp.Key())
		for e := range protocol.Errors(resp) {
			f := failure{
				Subject: Subject{
					Topic: e.Topic, Group: cmp.Or(e.Group, asked.Group), TransactionalID: cmp.Or(e.TransactionalID, asked.TransactionalID),
				},
				topicID: e.TopicID, partition: e.Partition, ofPartition: e.OfPartition,
				code: e.Code, normal: isNormalStep(key, e.Code, e.OfPartition),
			}
			if find, ok := req.(*kmsg.FindCoordinatorRequest); ok && find.CoordinatorType == groupCoordinator {
				f.Group = cmp.Or(e.CoordinatorKey, asked.CoordinatorKey)
			} else if key == kmsg.FindCoordinator {
				f.TransactionalID = cmp.Or(e.CoordinatorKey, asked.CoordinatorKey)
			}
			if !mayQuoteSecret(key, f) {
				f.message = e.Message
			}
			if !yield(f) {
				return
			}
		}
	}
}

// groupCoordinator is the CoordinatorType of a FindCoordinator whose keys are groups.
const groupCoordinator = 0

// mayQuoteSecret reports whether a failure's message is about a broker's setting, whose value may be a password.
func mayQuoteSecret(key kmsg.Key, f failure) bool {
	return (key == kmsg.AlterConfigs || key == kmsg.IncrementalAlterConfigs) && f.Topic == "" && f.Group == ""
}
