package traffic

import (
	"cmp"
	"iter"
	"reflect"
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
		kerr.UnstableOffsetCommit.Code, kerr.StaleMemberEpoch.Code, kerr.FetchSessionIDNotFound.Code, kerr.ElectionNotNeeded.Code:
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

// failuresOf yields each error code of a response. It takes the group or transactional id that a response leaves
// unsaid from the request, which may be nil. It is only for responses that are known to hold an error.
func failuresOf(req kmsg.Request, resp kmsg.Response) iter.Seq[failure] {
	return func(yield func(failure) bool) {
		var asked failure
		if req != nil {
			v := reflect.ValueOf(req).Elem()
			asked = asked.within(v, layoutOf(v.Type()))
		}
		w := failureWalk{key: kmsg.Key(resp.Key()), yield: yield}
		if find, ok := req.(*kmsg.FindCoordinatorRequest); ok {
			w.keysAreGroups = find.CoordinatorType == 0
			asked = w.withKey(asked, find.CoordinatorKey)
		}
		v := reflect.Indirect(reflect.ValueOf(resp))
		w.walk(v, layoutOf(v.Type()), asked)
	}
}

type failureWalk struct {
	key           kmsg.Key
	keysAreGroups bool // of a FindCoordinator, whose keys are otherwise transactional ids
	yield         func(failure) bool
}

// walk yields the failure of a structure and those of the structures that it lists, and reports whether to go on.
func (w failureWalk) walk(v reflect.Value, l *layout, around failure) bool {
	code := int16(l.errorCode.number(v))
	if code == 0 && len(l.lists) == 0 {
		return true
	}
	here := around.within(v, l)
	if w.key == kmsg.FindCoordinator {
		here = w.withKey(here, l.key.text(v))
	}
	if code != 0 {
		f := here
		f.code = code
		f.normal = isNormalStep(w.key, code, f.ofPartition)
		if !w.mayQuoteSecret(f) {
			f.message = l.errorMessage.text(v)
		}
		if !w.yield(f) {
			return false
		}
	}
	for _, nested := range l.lists {
		list := nested.in(v)
		for i := range list.Len() {
			if !w.walk(list.Index(i), nested.elements, here) {
				return false
			}
		}
	}
	return true
}

// mayQuoteSecret reports whether the message is about a broker's setting, whose value may be a password.
func (w failureWalk) mayQuoteSecret(f failure) bool {
	return (w.key == kmsg.AlterConfigs || w.key == kmsg.IncrementalAlterConfigs) && f.Topic == "" && f.Group == ""
}

func (w failureWalk) withKey(f failure, key string) failure {
	if w.keysAreGroups {
		f.Group = cmp.Or(key, f.Group)
	} else {
		f.TransactionalID = cmp.Or(key, f.TransactionalID)
	}
	return f
}

// within adds what a structure names to what those around it do.
func (f failure) within(v reflect.Value, l *layout) failure {
	f.Topic = cmp.Or(l.topic.text(v), f.Topic)
	f.Group = cmp.Or(l.group.text(v), f.Group)
	f.TransactionalID = cmp.Or(l.transactionalID.text(v), f.TransactionalID)
	if l.topicID.exists {
		f.topicID = l.topicID.in(v).Interface().([16]byte)
	}
	if l.partition.exists {
		f.partition = int32(l.partition.number(v))
		f.ofPartition = true
	}
	switch kmsg.ConfigResourceType(l.configResourceType.number(v)) {
	case kmsg.ConfigResourceTypeTopic:
		f.Topic = l.resourceName.text(v)
	case kmsg.ConfigResourceTypeGroupConfig:
		f.Group = l.resourceName.text(v)
	}
	return f
}
