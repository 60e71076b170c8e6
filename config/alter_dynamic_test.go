package config

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func settingTo(name, value string) []Alteration { return []Alteration{{Name: name, Value: &value}} }

func TestWhereABrokerSettingCanBeStored(t *testing.T) {
	const onlyOne, never, listener = "give a broker's id", "never stored", "only for one listener"
	for name, refusal := range map[string]struct{ forAll, forOne string }{
		"log.cleaner.backoff.ms":                      {},
		"some.plugin":                                 {},
		"listener.name.a.max.connections":             {},
		"listener.name.a.some.plugin":                 {forAll: onlyOne},
		"listener.name.a.ssl.keystore.location":       {forAll: onlyOne},
		"listener.name.a.ssl.keystore.password":       {forAll: onlyOne},
		"sasl.kerberos.kinit.cmd":                     {forAll: onlyOne},
		"cordoned.log.dirs":                           {forAll: onlyOne},
		"ssl.keystore.location":                       {listener, listener},
		"ssl.key.password":                            {listener, listener},
		"listener.name.a.principal.builder.class":     {onlyOne, "Java class"},
		"super.users":                                 {"restart", "restart"},
		"listener.name.a.SSL_PRINCIPAL-mapping.rules": {"restart", "restart"},
		"sasl.user.alice":                             {never, never},
		"listener.name.a.sasl.user.alice":             {never, never},
		"sasl.jaas.config":                            {never, never},
		"listener.name.a.plain.sasl.jaas.config":      {never, never},
		"listener.name.a.plain.SASL_JAAS_CONFIG":      {never, never},
		"cluster.secret":                              {never, never},
	} {
		const value = "4242"
		_, forAll := AlterCluster(nil, settingTo(name, value))
		_, forOne := AlterBroker(nil, settingTo(name, value))
		for _, got := range []struct {
			err  error
			want string
		}{{forAll, refusal.forAll}, {forOne, refusal.forOne}} {
			switch {
			case got.want == "" && got.err == nil:
			case got.want == "" || !errors.As(got.err, new(UnusableError)) || !strings.Contains(got.err.Error(), got.want):
				t.Errorf("%s: got %v, want %q", name, got.err, got.want)
			case strings.Contains(got.err.Error(), value):
				t.Errorf("%s: the error shows the value: %v", name, got.err)
			}
		}
	}
}

func TestStoredSecretsAreNotDescribed(t *testing.T) {
	const secret = "hunter2"
	stored := Overrides{"some.plugin": secret, "listener.name.a.SSL_KEY_PASSWORD": secret}
	for _, name := range brokerNames() {
		if plainSetting(name).kind == password {
			stored[name], stored["listener.name.a."+name] = secret, secret
		}
	}
	entries := slices.Concat(mustLoad(t, "").DescribeBroker(Dynamic{Cluster: stored, Broker: stored}), new(Node).DescribeClusterDefaults(stored))
	for _, line := range renderAll(entries) {
		if strings.Contains(line, secret) {
			t.Error(line)
		}
	}
}

// live is all that a running broker works out anew when the metadata changes.
type live struct {
	topic              *Topic
	rates              Rates
	cleanup            Cleanup
	tls                TLS
	connections        ConnectionLimits
	session, heartbeat time.Duration
	share              ShareGroup
	deadLetters        DeadLetters
	streams            StreamsGroup
	assignmentInterval time.Duration
}

func liveUnder(n *Node, d Dynamic, topic, group Overrides) live {
	l := live{topic: n.Topic(d, topic), rates: n.Rates(d), cleanup: n.CleanupUnder(d), tls: n.TLS("A", d), connections: n.ConnectionLimits(d)}
	l.session, l.heartbeat = n.ConsumerGroups.Timing(group)
	l.share, l.deadLetters = n.ShareGroups.Of(group), n.DeadLetters(d)
	l.streams, l.assignmentInterval = n.StreamsGroups.Of(group), n.StreamsAssignmentInterval(d, group)
	return l
}

func TestEveryChangeableSettingReachesTheRunningBroker(t *testing.T) {
	n := mustLoad(t, "")
	untouched := liveUnder(n, Dynamic{}, nil, nil)
	candidates := append(strings.Fields("2 500 9000 50000 2097152 0.25 true compact gzip LogAppendTime 0:1 10.0.0.1:5 required TLSv1.3 TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"), "")
	expect := func(name string, alter func(Overrides, []Alteration) (Overrides, error), under func(Overrides) live) {
		if !slices.ContainsFunc(candidates, func(value string) bool {
			stored, err := alter(nil, settingTo(name, value))
			return err == nil && !reflect.DeepEqual(under(stored), untouched)
		}) {
			t.Errorf("%s can be changed at run time, but no value for it makes a difference", name)
		}
	}
	for name, s := range settings().topic {
		if s.hasEffect() {
			expect(name, new(Node).AlterTopic, func(o Overrides) live { return liveUnder(n, Dynamic{}, o, nil) })
		}
	}
	for _, s := range groupOverrides {
		if parent := brokerSetting(s.broker); parent != nil && parent.hasEffect() {
			expect(s.name, n.AlterGroup, func(o Overrides) live { return liveUnder(n, Dynamic{}, nil, o) })
		}
	}
	for name, s := range settings().broker {
		switch reach := updateModeOf(name); {
		case !s.hasEffect() || reach == readOnly:
		case s.kind == class || strings.HasSuffix(name, "store.type"): // only checked: a store shows its own type
		case reach == clusterWide:
			expect(name, AlterCluster, func(o Overrides) live { return liveUnder(n, Dynamic{Cluster: o}, nil, nil) })
		default:
			expect("listener.name.a."+name, AlterBroker, func(o Overrides) live { return liveUnder(n, Dynamic{Broker: o}, nil, nil) })
		}
	}
}
