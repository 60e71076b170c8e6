package protocol

import (
	"cmp"
	"iter"
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ResponseError is one error code in a response.
type ResponseError struct {
	Code int16
	// Message is empty if the response has none for the code.
	Message string
	Subject
}

// Subject is what an error is about, as far as the structures around its code name that.
type Subject struct {
	Topic   string
	TopicID [16]byte
	// Partition counts only if OfPartition is set.
	Partition              int32
	OfPartition            bool
	Group, TransactionalID string
	// CoordinatorKey is the group or transactional id of a FindCoordinator. Only the request says which of the two it is.
	CoordinatorKey string
}

// Errors yields every error code of a response that is not 0, at any depth, and an outer one before those inside it.
// It finds them by reflection, so it knows every API, and yields nothing only for a success.
func Errors(resp kmsg.Response) iter.Seq[ResponseError] {
	return func(yield func(ResponseError) bool) {
		v := structOf(resp)
		layoutOf(v.Type()).yieldErrors(v, Subject{}, yield)
	}
}

// SubjectOf returns what a request names outside its lists. A response does not repeat that.
func SubjectOf(req kmsg.Request) Subject {
	v := structOf(req)
	return layoutOf(v.Type()).subject(v, Subject{})
}

// yieldErrors yields the error of a structure and those of the structures that it lists, and reports whether to go on.
func (l *layout) yieldErrors(v reflect.Value, around Subject, yield func(ResponseError) bool) bool {
	code, acknowledgeCode := int16(l.errorCode.number(v)), int16(l.acknowledgeCode.number(v))
	if code == 0 && acknowledgeCode == 0 && len(l.lists) == 0 {
		return true
	}
	here := l.subject(v, around)
	if code != 0 && !yield(ResponseError{code, l.errorMessage.text(v), here}) {
		return false
	}
	if acknowledgeCode != 0 && !yield(ResponseError{acknowledgeCode, l.acknowledgeMessage.text(v), here}) {
		return false
	}
	for _, nested := range l.lists {
		list := nested.in(v)
		for i := range list.Len() {
			if !nested.elements.yieldErrors(list.Index(i), here, yield) {
				return false
			}
		}
	}
	return true
}

// subject adds what a structure names to s, which holds what the structures around it name.
func (l *layout) subject(v reflect.Value, s Subject) Subject {
	s.Topic = cmp.Or(l.topic.text(v), s.Topic)
	s.Group = cmp.Or(l.group.text(v), s.Group)
	s.TransactionalID = cmp.Or(l.transactionalID.text(v), s.TransactionalID)
	s.CoordinatorKey = cmp.Or(l.coordinatorKey.text(v), s.CoordinatorKey)
	if l.topicID.exists {
		s.TopicID = l.topicID.in(v).Interface().([16]byte)
	}
	if l.partition.exists {
		s.Partition = int32(l.partition.number(v))
		s.OfPartition = true
	}
	switch kmsg.ConfigResourceType(l.configResourceType.number(v)) {
	case kmsg.ConfigResourceTypeTopic:
		s.Topic = l.resourceName.text(v)
	case kmsg.ConfigResourceTypeGroupConfig:
		s.Group = l.resourceName.text(v)
	}
	return s
}
