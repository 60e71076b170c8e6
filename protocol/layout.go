package protocol

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// layout says where a structure of kmsg has the fields that describe an error. It relies on a field's name meaning the
// same in all of kmsg. Finding a field by its name is slow, so it is done once for a message and not for each partition.
type layout struct {
	errorCode, errorMessage                field
	acknowledgeCode, acknowledgeMessage    field
	topic, topicID, partition              field
	group, transactionalID, coordinatorKey field
	configResourceType, resourceName       field
	lists                                  []listField
}

// field is a place in a structure. The zero value stands for a field that the structure lacks.
type field struct {
	exists bool
	index  int
}

// listField is a field that lists other structures.
type listField struct {
	field
	elements *layout
}

func layoutOf(t reflect.Type) *layout {
	l := new(layout)
	for i := range t.NumField() {
		declared := t.Field(i)
		at := field{exists: true, index: i}
		switch {
		case listsStructs(declared.Type):
			l.lists = append(l.lists, listField{at, layoutOf(declared.Type.Elem())})
		case declared.Type == reflect.TypeFor[kmsg.ConfigResourceType]():
			l.configResourceType = at
		default:
			l.place(declared.Name, at)
		}
	}
	return l
}

func (l *layout) place(name string, at field) {
	switch name {
	case "ErrorCode":
		l.errorCode = at
	case "ErrorMessage":
		l.errorMessage = at
	case "AcknowledgeErrorCode":
		l.acknowledgeCode = at
	case "AcknowledgeErrorMessage":
		l.acknowledgeMessage = at
	case "Topic":
		l.topic = at
	case "TopicID":
		l.topicID = at
	case "Partition":
		l.partition = at
	case "Group", "GroupID":
		l.group = at
	case "TransactionalID":
		l.transactionalID = at
	case "Key", "CoordinatorKey":
		l.coordinatorKey = at
	case "ResourceName":
		l.resourceName = at
	}
}

// in returns the field of a structure, or the zero Value if that lacks it.
func (f field) in(structure reflect.Value) reflect.Value {
	if !f.exists {
		return reflect.Value{}
	}
	return structure.Field(f.index)
}

// number reads an integer. It is 0 for a field that does not exist.
func (f field) number(structure reflect.Value) int64 {
	value := f.in(structure)
	if !value.CanInt() {
		return 0
	}
	return value.Int()
}

// text reads a string or a nullable one. It is empty for null, and for a field that does not exist.
func (f field) text(structure reflect.Value) string { return textOf(f.in(structure)) }
