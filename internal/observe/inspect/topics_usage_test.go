package inspect

import (
	"encoding/json"
	"testing"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

func TestABrokerThatHasYetToBeUpgradedIsNotSilent(t *testing.T) {
	id := metadata.UUID{1}
	draft := metadata.Empty().Edit()
	for _, r := range []metadata.Record{
		&metadata.TopicSet{ID: id, Name: "t"},
		&metadata.Partition{ID: metadata.PartitionID{Topic: id}, Replicas: []ids.Node{1, 2}, ISR: []ids.Node{1, 2}, Leader: 1},
	} {
		if err := draft.Apply(r); err != nil {
			t.Fatal(err)
		}
	}
	var earlier topicUsage
	if err := json.Unmarshal([]byte(`{"Records":10,"Size":100,"Tiered":0,"Backlog":0}`), &earlier); err != nil {
		t.Fatal(err)
	}
	// Broker 2 is cut off, and believes that it still leads.
	holdings := map[ids.Node]map[metadata.UUID]topicUsage{1: {id: earlier}, 2: {id: earlier}}
	topic := draft.Topic(id)
	got := describeTopic(&draft.Image, topic, sumUsage(topic, holdings))
	if !got.healthy() || *got.OffsetSpan != 10 || *got.Size != 200 {
		t.Errorf("got %+v", got)
	}
}
