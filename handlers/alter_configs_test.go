package handlers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

// replacing makes an AlterConfigs resource of NAME=VALUE settings. A name alone has a null value.
func replacing(kind kmsg.ConfigResourceType, name string, settings ...string) kmsg.AlterConfigsRequestResource {
	r := kmsg.AlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for _, setting := range settings {
		c := kmsg.AlterConfigsRequestResourceConfig{Name: setting}
		if key, value, ok := strings.Cut(setting, "="); ok {
			c.Name, c.Value = key, &value
		}
		r.Configs = append(r.Configs, c)
	}
	return r
}

func replaceConfigs(m *sim.Machine, version int16, validateOnly bool, resources ...kmsg.AlterConfigsRequestResource) (errs []string) {
	req := &kmsg.AlterConfigsRequest{Version: version, ValidateOnly: validateOnly, Resources: resources}
	for _, r := range sim.Ask[*kmsg.AlterConfigsResponse](m, req).Resources {
		errs = append(errs, r.ResourceName+": "+codeText(r.ErrorCode))
	}
	return errs
}

func TestAlterConfigsReplacesWhatIsStored(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		newTopic(t, m, "t", 1)
		eachVersion(m, kmsg.AlterConfigs, func(v int16) {
			for _, tc := range []struct {
				kind                       kmsg.ConfigResourceType
				name, first, unset, second string
			}{
				{kmsg.ConfigResourceTypeTopic, "t", "retention.ms", "604800000", "segment.ms"},
				{kmsg.ConfigResourceTypeBroker, "1", "message.max.bytes", "1048588", "log.roll.ms"},
				{kmsg.ConfigResourceTypeBroker, "", "message.max.bytes", "", "log.roll.ms"},
				{kmsg.ConfigResourceTypeGroupConfig, "g", "consumer.session.timeout.ms", "45000", "share.session.timeout.ms"},
			} {
				step := func(what string, validateOnly bool, want string, settings ...string) {
					t.Helper()
					if tc.name == "" {
						settings = append(settings, "min.insync.replicas=1") // which the cluster cannot be without
					}
					what = at(v, fmt.Sprintf("%v %q, %s", tc.kind, tc.name, what))
					equal(t, what, replaceConfigs(m, v, validateOnly, replacing(tc.kind, tc.name, settings...)), []string{tc.name + ": no error"})
					equal(t, what, valueOf(m, tc.kind, tc.name, tc.first), want)
				}
				step("set", false, "50000", tc.first+"=50000")
				step("validate-only", true, "50000")
				step("replaced by another", false, tc.unset, tc.second+"=55000")
				equal(t, at(v, tc.second), valueOf(m, tc.kind, tc.name, tc.second), "55000")
				step("replaced by nothing", false, tc.unset)
			}
		})
	})
}

func TestAlterConfigsRefusesEachResourceByItself(t *testing.T) {
	const ofTopic, ofBroker = kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		refused := []string{"null", "same-key", "bad", "twice"}
		for _, name := range append(refused, "good") {
			newTopic(t, m, name, 1, "retention.ms=5")
		}
		equal(t, "the results", replaceConfigs(m, 2, false,
			replacing(kmsg.ConfigResourceTypeBrokerLogger, "1", "root=DEBUG"),
			replacing(ofTopic, "null", "segment.ms"),
			replacing(ofTopic, "same-key", "segment.ms=1", "segment.ms=1"),
			replacing(kmsg.ConfigResourceTypeClientMetrics, "metrics", "interval.ms=10"),
			replacing(ofTopic, "bad", "segment.ms=soon"),
			replacing(ofTopic, "twice"), replacing(ofTopic, "twice"),
			replacing(ofTopic, "unknown"),
			replacing(ofBroker, "", "log.retention.hours=1"),
			replacing(ofBroker, "01"),
			replacing(ofTopic, "good", "retention.ms=6"),
		), []string{
			"1: INVALID_REQUEST", "null: INVALID_REQUEST", "same-key: INVALID_REQUEST", "metrics: INVALID_REQUEST", "bad: INVALID_CONFIG",
			"twice: INVALID_REQUEST", "twice: INVALID_REQUEST", "unknown: UNKNOWN_TOPIC_OR_PARTITION", ": INVALID_REQUEST",
			"01: INVALID_REQUEST", "good: no error",
		})
		for _, name := range refused {
			equal(t, name, valueOf(m, ofTopic, name, "retention.ms"), "5")
		}
		equal(t, "good", valueOf(m, ofTopic, "good", "retention.ms"), "6")
	})
}
