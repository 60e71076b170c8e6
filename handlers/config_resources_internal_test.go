package handlers

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

// Format 1 could store a ${...} in any setting. No request can do that now, so the test builds the image itself.
func TestOnlyCipherSuitesThatARequestChangesAreChecked(t *testing.T) {
	const stored = "${env:SUITES}"
	draft := metadata.Empty().Edit()
	if err := draft.Apply(&metadata.BrokerOverrides{Broker: 1, Overrides: config.Overrides{config.CipherSuites: stored}}); err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		setting, value string
		refused        bool
	}{
		"another setting":                {setting: "log.retention.ms", value: "1000"},
		"repeated, as AlterConfigs does": {setting: config.CipherSuites, value: stored},
		"changed to an unknown suite":    {setting: config.CipherSuites, value: "UNKNOWN", refused: true},
	} {
		err := new(Broker).checkStoredValues(&draft.Image, alteredResource{
			ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1",
			Configs: []config.Alteration{{Name: tc.setting, Value: &tc.value}},
		})
		if (err != nil) != tc.refused {
			t.Errorf("%s: got %v, want a refusal: %v", name, err, tc.refused)
		}
	}
}
