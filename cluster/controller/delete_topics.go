package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// topicRef is how a DeleteTopics request names a topic. A valid one has either a name or an id.
type topicRef struct {
	named bool
	name  string
	id    metadata.UUID
}

func (r topicRef) malformed() bool { return r.named == (r.id != metadata.UUID{}) }

func (d *decision) deleteTopics(req *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	var refs []topicRef
	for _, name := range req.TopicNames {
		refs = append(refs, topicRef{named: true, name: name})
	}
	for _, t := range req.Topics {
		ref := topicRef{named: t.Topic != nil, id: t.TopicID}
		if ref.named {
			ref.name = *t.Topic
		}
		refs = append(refs, ref)
	}
	// A malformed reference is answered each time, and any other once.
	malformed := slices.DeleteFunc(slices.Clone(refs), func(r topicRef) bool { return !r.malformed() })
	refs, repeated := distinct(slices.DeleteFunc(refs, topicRef.malformed), func(r topicRef) topicRef { return r })
	refs = append(refs, malformed...)

	resp := kmsg.NewPtrDeleteTopicsResponse()
	before, quota := d.Image, d.mutationQuota(req.Version >= strictDeleteTopics)
	for _, ref := range refs {
		result := kmsg.DeleteTopicsResponseTopic{TopicID: ref.id}
		if ref.named {
			result.Topic = &ref.name
		}
		t, err := topicToDelete(&before, ref, repeated)
		if t != nil && err != nil && !ref.named {
			continue // the answer to its name has the id too
		}
		switch {
		case !d.cfg.DeleteTopics && req.Version < 3:
			err = kerr.InvalidRequest
		case !d.cfg.DeleteTopics:
			err = errcode.New(kerr.TopicDeletionDisabled, "Topics cannot be deleted while delete.topic.enable is false.")
		case t != nil:
			result.Topic, result.TopicID = &t.Name, t.ID
		}
		if err == nil {
			err = quota.take(int(t.Len()))
		}
		if err == nil {
			d.emit(&metadata.TopicRemoved{ID: t.ID})
			d.info("topic %s deleted", t.Name)
		}
		result.ErrorCode, result.ErrorMessage = errcode.Of(err), errcode.Message(err)
		resp.Topics = append(resp.Topics, result)
	}
	resp.ThrottleMillis = quota.throttleMillis()
	return resp
}

// topicToDelete resolves a reference, and fails for one that the request repeats. If the request names a topic once
// by name and also by id, the topic is not deleted, and is returned together with the error.
func topicToDelete(image *metadata.Image, ref topicRef, repeated map[topicRef]bool) (*metadata.Topic, error) {
	if ref.malformed() {
		return nil, errcode.New(kerr.InvalidRequest, "Give either a topic's name or its id.")
	}
	if repeated[ref] {
		return nil, errRepeatedName
	}
	t, unknown := image.Topic(ref.id), kerr.UnknownTopicID
	if ref.named {
		t, unknown = image.TopicNamed(ref.name), kerr.UnknownTopicOrPartition
	}
	if t == nil {
		return nil, errcode.New(unknown, "There is no such topic.")
	}
	nameRepeated, byName := repeated[topicRef{named: true, name: t.Name}]
	if _, byID := repeated[topicRef{id: t.ID}]; byID && byName && !nameRepeated {
		return t, errRepeatedName
	}
	return t, nil
}
