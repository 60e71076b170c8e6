package protocol

import (
	"iter"
	"reflect"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// listsTopics reports whether the entries of a list can stand for topics. The topics that a fetch
// session forgets do not count, because the request does not ask for them.
func listsTopics(name string, list reflect.Type) bool {
	entry := list.Elem()
	if entry.Kind() == reflect.String {
		return name == "TopicNames" || name == "SubscribedTopicNames"
	}
	_, named := entry.FieldByName("Topic")
	_, numbered := entry.FieldByName("TopicID")
	resource, _ := entry.FieldByName("ResourceType")
	return !strings.HasPrefix(name, "ForgottenTopics") && (named || numbered || resource.Type == reflect.TypeFor[kmsg.ConfigResourceType]())
}

// CanNameTopics reports whether any message of that type can name a topic.
func CanNameTopics(m Message) bool {
	var within func(reflect.Value) bool
	within = func(v reflect.Value) bool {
		for name, list := range lists(v) {
			if listsTopics(name, list.Type()) || listsStructs(list.Type()) && within(reflect.Zero(list.Type().Elem())) {
				return true
			}
		}
		return false
	}
	return within(structOf(m))
}

// topicLists yields a message's lists of topics, at any depth.
func topicLists(m Message) iter.Seq[reflect.Value] {
	return func(yield func(reflect.Value) bool) { walkTopicLists(structOf(m), yield) }
}

func walkTopicLists(v reflect.Value, yield func(reflect.Value) bool) bool {
	for name, list := range lists(v) {
		if listsTopics(name, list.Type()) {
			if !yield(list) {
				return false
			}
			continue
		}
		for i := 0; i < list.Len() && list.Index(i).Kind() == reflect.Struct; i++ {
			if !walkTopicLists(list.Index(i), yield) {
				return false
			}
		}
	}
	return true
}

// TopicNames returns the name of the topic that has an id, or "" if there is none.
type TopicNames func(id [16]byte) string

// ofEntry returns the topic that an entry of a list of topics stands for, or "".
func (n TopicNames) ofEntry(entry reflect.Value) string {
	if entry.Kind() == reflect.String {
		return entry.String()
	}
	if name := textOf(entry.FieldByName("Topic")); name != "" {
		return name
	}
	if id := entry.FieldByName("TopicID"); id.IsValid() {
		return n(id.Interface().([16]byte))
	}
	if kind := entry.FieldByName("ResourceType"); kind.IsValid() && kind.Int() == int64(kmsg.ConfigResourceTypeTopic) {
		return textOf(entry.FieldByName("ResourceName"))
	}
	return ""
}

// In yields the topics that a message names, with any repeats.
func (n TopicNames) In(m Message) iter.Seq[string] {
	return func(yield func(string) bool) {
		for list := range topicLists(m) {
			for i := range list.Len() {
				if name := n.ofEntry(list.Index(i)); name != "" && !yield(name) {
					return
				}
			}
		}
	}
}

// Keep takes the entries of the unwanted topics out of a message, and returns how many entries are
// left. A list that becomes empty does not become null, which can mean all topics.
func (n TopicNames) Keep(m Message, wanted func(topic string) bool) (left int) {
	for list := range topicLists(m) {
		if list.Len() == 0 {
			continue
		}
		kept := reflect.MakeSlice(list.Type(), 0, list.Len())
		for i := range list.Len() {
			if wanted(n.ofEntry(list.Index(i))) {
				kept = reflect.Append(kept, list.Index(i))
			}
		}
		list.Set(kept)
		left += kept.Len()
	}
	return left
}

// AddTopics adds the topics of one response to another response of the same API.
func AddTopics(to, from kmsg.Response) { addTopics(structOf(to), structOf(from)) }

// addTopics does that for two structures. Where topics are listed by group, transaction or producer, the first field
// of such an entry says whose it is.
func addTopics(to, from reflect.Value) {
	for name, extra := range lists(from) {
		list := to.FieldByName(name)
		if listsTopics(name, list.Type()) {
			list.Set(reflect.AppendSlice(list, extra))
			continue
		}
		for i := range extra.Len() {
			for j := range list.Len() {
				if list.Index(j).Field(0).Equal(extra.Index(i).Field(0)) {
					addTopics(list.Index(j), extra.Index(i))
					break
				}
			}
		}
	}
}
