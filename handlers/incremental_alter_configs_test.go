package handlers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

type alteration = kmsg.IncrementalAlterConfigsRequestResourceConfig

func setTo(name, value string) alteration { return alteration{Name: name, Value: &value} }
func unset(name string) alteration {
	return alteration{Name: name, Op: kmsg.IncrementalAlterConfigOpDelete}
}

func alterRequest(version int16, kind kmsg.ConfigResourceType, name string, alterations ...alteration) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Version: version, Resources: []kmsg.IncrementalAlterConfigsRequestResource{
		{ResourceType: kind, ResourceName: name, Configs: alterations},
	}}
}

func alterConfigs(m *sim.Machine, version int16, kind kmsg.ConfigResourceType, name string, alterations ...alteration) int16 {
	return sim.Ask[*kmsg.IncrementalAlterConfigsResponse](m, alterRequest(version, kind, name, alterations...)).Resources[0].ErrorCode
}

// valueOf returns what a broker says of one setting, or "" if it does not list it.
func valueOf(m *sim.Machine, kind kmsg.ConfigResourceType, name, key string) string {
	for _, setting := range describeConfigs(m, 4, kind, name, key).Configs {
		return *setting.Value
	}
	return ""
}

func TestAnyBrokerAltersTheSettingsOfOneThatIsDown(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		c.Node(3).Kill()
		c.Eventually(func() error {
			return kerr.ErrorForCode(alterConfigs(c.Node(1), 1, kmsg.ConfigResourceTypeBroker, "3", setTo("log.retention.ms", "5")))
		})
		c.Node(3).Start()
		c.AwaitReady()
		equal(t, "after its start", valueOf(c.Node(3), kmsg.ConfigResourceTypeBroker, "3", "log.retention.ms"), "5")
	})
}

func TestIncrementalAlterConfigsAtEveryVersion(t *testing.T) {
	const ofTopic, ofBroker = kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(2)
		eachVersion(m, kmsg.IncrementalAlterConfigs, func(v int16) {
			name := fmt.Sprint("t", v)
			c.CreateTopic(name, []int32{1})
			alter := func(kind kmsg.ConfigResourceType, resource string, a alteration, key, want string) {
				t.Helper()
				via := m
				if resource == "1" {
					wantCode(t, at(v, "asking another broker"), alterConfigs(m, v, kind, resource, a), kerr.InvalidRequest)
					via = c.Node(1)
				}
				wantCode(t, at(v, a.Name), alterConfigs(via, v, kind, resource, a), nil)
				equal(t, at(v, "the topic's "+key), valueOf(c.Node(1), ofTopic, name, key), want)
			}
			const topicLimit, brokerLimit = "max.message.bytes", "message.max.bytes"
			alter(ofBroker, "", setTo(brokerLimit, "3000"), topicLimit, "3000")
			alter(ofBroker, "2", setTo(brokerLimit, "2500"), topicLimit, "3000")
			alter(ofBroker, "1", setTo(brokerLimit, "2000"), topicLimit, "2000")
			alter(ofTopic, name, setTo(topicLimit, "10"), topicLimit, "10")
			wantCode(t, at(v, "a batch past the new limit"),
				produce(c.Node(1), produceRequest(12, 1, topic{name: name}, 0, batch(plain, "a"))).ErrorCode, kerr.MessageTooLarge)
			alter(ofTopic, name, unset(topicLimit), topicLimit, "2000")
			alter(ofBroker, "1", unset(brokerLimit), topicLimit, "3000")
			alter(ofBroker, "", unset(brokerLimit), topicLimit, "1048588")
			c.Node(1).Produce(name, 1, "a")

			const policy = "cleanup.policy"
			alter(ofTopic, name, alteration{Name: policy, Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("compact")}, policy, "delete,compact")
			alter(ofTopic, name, alteration{Name: policy, Op: kmsg.IncrementalAlterConfigOpSubtract, Value: new("delete")}, policy, "compact")
		})
	})
}

func TestAlterationsThatChangeNothing(t *testing.T) {
	const ofTopic, ofBroker = kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		newTopic(t, m, "t", 1)
		good := setTo("retention.ms", "5")
		validateOnly, twice := alterRequest(1, ofTopic, "t", good), alterRequest(1, ofTopic, "t", good)
		validateOnly.ValidateOnly, twice.Resources = true, append(twice.Resources, twice.Resources...)
		for name, tc := range map[string]struct {
			req  *kmsg.IncrementalAlterConfigsRequest
			want *kerr.Error
		}{
			"validate-only":        {validateOnly, nil},
			"a resource twice":     {twice, kerr.InvalidRequest},
			"a setting twice":      {alterRequest(1, ofTopic, "t", good, good), kerr.InvalidRequest},
			"a null value":         {alterRequest(1, ofTopic, "t", good, alteration{Name: "segment.ms"}), kerr.InvalidRequest},
			"an unknown operation": {alterRequest(1, ofTopic, "t", alteration{Name: "segment.ms", Op: 4, Value: new("1")}), kerr.InvalidRequest},
			"one bad value of two": {alterRequest(1, ofTopic, "t", good, setTo("segment.ms", "soon")), kerr.InvalidConfig},
			"an unknown setting":   {alterRequest(1, ofTopic, "t", setTo("nonsense", "1")), kerr.InvalidConfig},
			"an unknown topic":     {alterRequest(1, ofTopic, "unknown", good), kerr.UnknownTopicOrPartition},
			"an illegal name":      {alterRequest(1, ofTopic, "a b", good), kerr.InvalidTopicException},
			"no name":              {alterRequest(1, ofTopic, "", good), kerr.InvalidRequest},
			"an unknown type":      {alterRequest(1, 99, "t", good), kerr.InvalidRequest},
			"an unknown broker":    {alterRequest(1, ofBroker, "7", setTo("log.retention.ms", "5")), kerr.InvalidRequest},
			"broker -1":            {alterRequest(1, ofBroker, "-1", setTo("log.retention.ms", "5")), kerr.InvalidRequest},
			"a broker's bad value": {alterRequest(1, ofBroker, "1", setTo("log.retention.ms", "soon")), kerr.InvalidRequest},
			"a read-only setting":  {alterRequest(1, ofBroker, "", setTo("log.retention.hours", "1")), kerr.InvalidRequest},
			"one broker's minimum": {alterRequest(1, ofBroker, "1", setTo("min.insync.replicas", "2")), kerr.InvalidConfig},
			"too much to store":    {alterRequest(1, ofBroker, "", setTo("plugin", strings.Repeat("x", 1<<20))), kerr.InvalidConfig},
		} {
			wantCode(t, name, sim.Ask[*kmsg.IncrementalAlterConfigsResponse](m, tc.req).Resources[0].ErrorCode, tc.want)
		}
		equal(t, "retention.ms", valueOf(m, ofTopic, "t", "retention.ms"), "604800000")
	})
}

func TestAlteredSettingsSurviveARestart(t *testing.T) {
	const ofTopic, ofBroker = kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker
	const rate, replicas = "leader.replication.throttled.rate", "leader.replication.throttled.replicas"
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		newTopic(t, m, "t", 1)
		wantCode(t, "the topic", alterConfigs(m, 1, ofTopic, "t", setTo(replicas, "0:1")), nil)
		wantCode(t, "the broker", alterConfigs(m, 1, ofBroker, "1", setTo("log.retention.ms", "7000"),
			setTo(rate, "1000"), setTo("replica.alter.log.dirs.io.max.bytes.per.second", "5")), nil)
		wantCode(t, "the cluster", alterConfigs(m, 1, ofBroker, "", setTo("min.insync.replicas", "2")), nil)
		m.Kill()
		m.Start()
		c.AwaitReady()
		equal(t, "the topic's", valueOf(m, ofTopic, "t", replicas), "0:1")
		equal(t, "the broker's", valueOf(m, ofBroker, "1", "log.retention.ms"), "7000")
		equal(t, "the cluster's", valueOf(m, ofBroker, "", "min.insync.replicas"), "2")
	})
}
