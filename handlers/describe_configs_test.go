package handlers_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func describeConfigs(m *sim.Machine, version int16, kind kmsg.ConfigResourceType, name string, keys ...string) kmsg.DescribeConfigsResponseResource {
	return sim.Ask[*kmsg.DescribeConfigsResponse](m, &kmsg.DescribeConfigsRequest{
		Version: version, IncludeSynonyms: true,
		Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: keys}},
	}).Resources[0]
}

func TestDescribeConfigsAtEveryVersion(t *testing.T) {
	const (
		ofTopic, ofBroker           = kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker
		overridden, static, builtIn = kmsg.ConfigSourceDynamicTopicConfig, kmsg.ConfigSourceStaticBrokerConfig, kmsg.ConfigSourceDefaultConfig
	)
	sim.Run(t, sim.Layout{Brokers: 1, Settings: []string{"message.max.bytes=5000"}}, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		newTopic(t, m, "t", 1, "max.message.bytes=300")
		newTopic(t, m, "plain", 1)
		eachVersion(m, kmsg.DescribeConfigs, func(v int16) {
			for name, tc := range map[string]struct {
				kind                 kmsg.ConfigResourceType
				resource, key, value string
				source               kmsg.ConfigSource
				isDefault            bool
				synonyms             []string
			}{
				"set on the topic": {
					ofTopic, "t", "max.message.bytes", "300", overridden, false,
					[]string{"max.message.bytes=300", "message.max.bytes=5000", "message.max.bytes=1048588"},
				},
				"inherited from the broker": {
					ofTopic, "plain", "max.message.bytes", "5000", static, true,
					[]string{"message.max.bytes=5000", "message.max.bytes=1048588"},
				},
				"set nowhere": {ofTopic, "t", "index.interval.bytes", "4096", builtIn, true, []string{"log.index.interval.bytes=4096"}},
				"the broker's own": {
					ofBroker, "1", "message.max.bytes", "5000", static, false,
					[]string{"message.max.bytes=5000", "message.max.bytes=1048588"},
				},
			} {
				got := describeConfigs(m, v, tc.kind, tc.resource, tc.key, "no.such.key").Configs
				if len(got) != 1 {
					t.Fatalf("%s: got %d settings, want 1", at(v, name), len(got))
				}
				var synonyms []string
				for _, s := range got[0].ConfigSynonyms {
					synonyms = append(synonyms, s.Name+"="+*s.Value)
				}
				equal(t, at(v, name), *got[0].Value, tc.value)
				equal(t, at(v, name+": is default"), got[0].IsDefault, v == 0 && tc.isDefault)
				equal(t, at(v, name+": source"), got[0].Source, since(v, 1, tc.source, -1))
				equal(t, at(v, name+": synonyms"), synonyms, since(v, 1, tc.synonyms, nil))
				equal(t, at(v, name+": type"), got[0].ConfigType, since(v, 3, kmsg.ConfigTypeInt, 0))
			}

			all := describeConfigs(m, v, ofTopic, "t")
			equal(t, at(v, "a topic's settings"), len(all.Configs), 37)
			equal(t, at(v, "the message on success"), all.ErrorMessage, new(""))
			for _, s := range all.Configs {
				if v >= 1 && s.Source <= 0 {
					t.Errorf("%s has no source", at(v, s.Name))
				}
			}
			wantCode(t, at(v, "the cluster's defaults"), describeConfigs(m, v, ofBroker, "").ErrorCode, nil)
			wantCode(t, at(v, "another broker"), describeConfigs(m, v, ofBroker, "2").ErrorCode, kerr.InvalidRequest)
			wantCode(t, at(v, "an unknown topic"), describeConfigs(m, v, ofTopic, "unknown").ErrorCode, kerr.UnknownTopicOrPartition)
			wantCode(t, at(v, "a bad name"), describeConfigs(m, v, ofTopic, "a b").ErrorCode, kerr.InvalidTopicException)
			wantCode(t, at(v, "an unknown kind"), describeConfigs(m, v, 99, "t").ErrorCode, kerr.InvalidRequest)
		})
	})
}
