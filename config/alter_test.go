package config

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAlterations(t *testing.T) {
	const (
		set, remove     = kmsg.IncrementalAlterConfigOpSet, kmsg.IncrementalAlterConfigOpDelete
		add, subtract   = kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract
		policy, leaders = "cleanup.policy", "leader.replication.throttled.replicas"
		rate            = "leader.replication.throttled.rate"
	)
	filling := strings.Repeat("x", maxOverridesBytes-len("plugin"))
	for name, tc := range map[string]struct {
		alter       func(Overrides, []Alteration) (Overrides, error)
		old         Overrides
		op          kmsg.IncrementalAlterConfigOp
		name, value string
		want        Overrides
		refusal     string
		unusable    bool
	}{
		"set":                    {alter: new(Node).AlterTopic, old: Overrides{policy: "compact"}, op: set, name: "retention.ms", value: "5", want: Overrides{policy: "compact", "retention.ms": "5"}},
		"delete":                 {alter: new(Node).AlterTopic, old: Overrides{policy: "compact"}, op: remove, name: policy},
		"delete what is not set": {alter: new(Node).AlterTopic, op: remove, name: "nonsense"},
		"append to the default":  {alter: new(Node).AlterTopic, op: add, name: policy, value: "compact", want: Overrides{policy: "delete,compact"}},
		"append to nothing":      {alter: new(Node).AlterTopic, op: add, name: leaders, value: "0:1", want: Overrides{leaders: "0:1"}},
		"append what is there":   {alter: new(Node).AlterTopic, old: Overrides{leaders: "0:1"}, op: add, name: leaders, value: "0:2, 0:1", want: Overrides{leaders: "0:1,0:2"}},
		"subtract":               {alter: new(Node).AlterTopic, old: Overrides{leaders: "0:1,0:2"}, op: subtract, name: leaders, value: "0:1,0:3", want: Overrides{leaders: "0:2"}},
		"append to a number":     {alter: new(Node).AlterTopic, op: add, name: "retention.ms", value: "1", refusal: "not a list"},
		"append a bad item":      {alter: new(Node).AlterTopic, op: add, name: policy, value: "shred", refusal: "may list only"},
		"a misspelt name":        {alter: new(Node).AlterTopic, op: set, name: "retention.m", value: "1", refusal: "retention.ms"},
		"conflict with the old":  {alter: new(Node).AlterTopic, old: Overrides{"max.compaction.lag.ms": "5"}, op: set, name: "min.compaction.lag.ms", value: "6", refusal: "must not exceed"},

		"a throttle":            {alter: AlterBroker, op: set, name: rate, value: "5", want: Overrides{rate: "5"}},
		"a bad throttle":        {alter: AlterBroker, op: set, name: rate, value: "-5", refusal: "at least 0", unusable: true},
		"a static setting":      {alter: AlterCluster, op: set, name: "log.retention.hours", value: "1", refusal: "restart", unusable: true},
		"the cluster's minimum": {alter: AlterCluster, op: set, name: minInsyncReplicas, value: "2", want: Overrides{minInsyncReplicas: "2"}},
		"one broker's minimum":  {alter: AlterBroker, op: set, name: minInsyncReplicas, value: "2", refusal: "same on every broker"},
		"at the size limit":     {alter: AlterBroker, op: set, name: "plugin", value: filling, want: Overrides{"plugin": filling}},
		"past the size limit":   {alter: AlterBroker, op: set, name: "plugin", value: filling + "x", refusal: "at most 1048576"},
		"shrinking above it":    {alter: AlterBroker, old: Overrides{"plugin": filling + "x", "b": "1"}, op: remove, name: "b", want: Overrides{"plugin": filling + "x"}},
	} {
		before := maps.Clone(tc.old)
		got, err := tc.alter(tc.old, []Alteration{{Name: tc.name, Op: tc.op, Value: &tc.value}})
		switch {
		case !maps.Equal(tc.old, before):
			t.Errorf("%s: the old overrides changed", name)
		case tc.refusal == "" && (err != nil || !maps.Equal(got, tc.want)):
			t.Errorf("%s: got %.80v, %v; want %.80v", name, got, err, tc.want)
		case tc.refusal != "" && (err == nil || !strings.Contains(err.Error(), tc.refusal) || errors.As(err, new(UnusableError)) != tc.unusable):
			t.Errorf("%s: got the %T %v, want %q", name, err, err, tc.refusal)
		}
	}
}
