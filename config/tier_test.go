package config

import (
	"strings"
	"testing"
)

func TestCheckTier(t *testing.T) {
	settings := func(pairs string) Overrides {
		o := Overrides{}
		for pair := range strings.FieldsSeq(strings.ReplaceAll(pairs, "ON", "remote.storage.enable=TRUE")) {
			name, value, _ := strings.Cut(pair, "=")
			o[name] = value
		}
		return o
	}
	n := &Node{Tier: Tier{Store: ObjectStore{URL: "file:///tier"}}}
	for _, tc := range []struct{ cluster, before, next, want string }{
		{"", "", "ON local.retention.ms=5 retention.ms=5", ""},
		{"", "", "ON local.retention.ms=6 retention.ms=5", "keeps more than retention.ms=5"},
		{"", "", "ON local.retention.ms=-1", "keeps more than"},
		{"", "", "ON local.retention.bytes=-1", ""},
		{"", "", "ON local.retention.bytes=6 retention.bytes=5", "keeps more than retention.bytes=5"},
		{"", "", "local.retention.bytes=6 retention.bytes=5", ""},
		{"", "", "ON remote.log.copy.disable=true local.retention.ms=5", "must be -2 or equal"},
		{"", "", "ON cleanup.policy=compact", "compacted"},
		{"log.cleanup.policy=compact", "", "ON", "compacted"},
		{"", "ON", "", "remote.log.delete.on.disable"},
		{"", "ON", "remote.log.delete.on.disable=true", ""},
	} {
		err := n.CheckTier(Dynamic{Cluster: settings(tc.cluster)}, settings(tc.before), settings(tc.next))
		if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
	if err := new(Node).CheckTier(Dynamic{}, nil, settings("ON")); err == nil || !strings.Contains(err.Error(), "remote.log.storage.url") {
		t.Errorf("without a store: %v", err)
	}
	if got := n.Topic(Dynamic{Cluster: settings("log.cleanup.policy=compact log.retention.ms=3")}, settings("ON local.retention.ms=5")); got.Compact || got.Tier.LocalMs != 3 {
		t.Errorf("under defaults that changed later: %+v", got)
	}
}
