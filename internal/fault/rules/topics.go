package intercept

import (
	"iter"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// message is a request or a response.
type message interface{ Key() int16 }

func structOf(m message) reflect.Value { return reflect.ValueOf(m).Elem() }

// lists yields the fields of a structure that are lists of structures or of strings.
func lists(v reflect.Value) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		for i := range v.NumField() {
			f := v.Field(i)
			if f.Kind() != reflect.Slice {
				continue
			}
			if of := f.Type().Elem().Kind(); (of == reflect.Struct || of == reflect.String) && !yield(v.Type().Field(i).Name, f) {
				return
			}
		}
	}
}

// text reads a string or a nullable one. It is empty for null, and for a field that does not exist.
func text(v reflect.Value) string {
	v = reflect.Indirect(v)
	if v.Kind() != reflect.String {
		return ""
	}
	return v.String()
}

// listsTopics reports whether the entries of a list stand for topics, or may. What a fetch session
// forgets is not asked for.
func listsTopics(name string, list reflect.Type) bool {
	entry := list.Elem()
	if entry.Kind() == reflect.String {
		return name == "TopicNames" || name == "SubscribedTopicNames"
	}
	_, named := entry.FieldByName("Topic")
	_, numbered := entry.FieldByName("TopicID")
	resource, _ := entry.FieldByName("ResourceType")
	return name != "ForgottenTopics" && (named || numbered || resource.Type == reflect.TypeFor[kmsg.ConfigResourceType]())
}

// canNameTopics reports whether any message of that type can name a topic.
func canNameTopics(m message) bool {
	var within func(reflect.Value) bool
	within = func(v reflect.Value) bool {
		for name, list := range lists(v) {
			if entry := list.Type().Elem(); listsTopics(name, list.Type()) || entry.Kind() == reflect.Struct && within(reflect.Zero(entry)) {
				return true
			}
		}
		return false
	}
	return within(structOf(m))
}

// topicLists yields a message's lists of topics, at any depth.
func topicLists(m message) iter.Seq[reflect.Value] {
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

// names knows topics by their ids, as they were when a request came.
type names struct{ image *metadata.Image }

// ofID returns the name of the topic with that id, or nothing.
func (n names) ofID(id [16]byte) string {
	if t := n.image.Topic(id); t != nil {
		return t.Name
	}
	return ""
}

// ofEntry returns the topic that an entry of a list of topics stands for, or nothing.
func (n names) ofEntry(entry reflect.Value) string {
	if entry.Kind() == reflect.String {
		return entry.String()
	}
	if name := text(entry.FieldByName("Topic")); name != "" {
		return name
	}
	if id := entry.FieldByName("TopicID"); id.IsValid() {
		return n.ofID(id.Interface().([16]byte))
	}
	if kind := entry.FieldByName("ResourceType"); kind.IsValid() && kind.Int() == int64(kmsg.ConfigResourceTypeTopic) {
		return text(entry.FieldByName("ResourceName"))
	}
	return ""
}

// in yields the topics that a message names, with any repeats.
func (n names) in(m message) iter.Seq[string] {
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

// asksFor reports whether a request is about a topic.
func (n names) asksFor(req kmsg.Request, topic string) bool {
	if m, ok := req.(*kmsg.MetadataRequest); ok && asksForAll(m) {
		return n.image.TopicNamed(topic) != nil
	}
	return slices.Contains(slices.Collect(n.in(req)), topic)
}

func asksForAll(req *kmsg.MetadataRequest) bool {
	return req.Topics == nil || req.Version == 0 && len(req.Topics) == 0
}

// keep takes the entries of the other topics out of a message, and returns how many entries are
// left. A list that becomes empty does not become null, which can mean all topics.
func (n names) keep(m message, wanted func(topic string) bool) (left int) {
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

// addTopics adds the topics of one response to another of its kind. Where topics are listed by
// group, transaction or producer, the first field of such an entry says whose it is.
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
