package quota

import (
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

var twoListeners = []string{
	"listeners=OUT://127.0.0.1:1,IN://127.0.0.1:2", "listener.security.protocol.map=OUT:PLAINTEXT,IN:PLAINTEXT", "inter.broker.listener.name=IN",
}

// admitted opens connections until one is refused, or 50 are open.
func admitted(c *Connections, listener, host string) (n int, longest time.Duration, refusal string) {
	for ; n < 50; n++ {
		delay, _, err := c.Admit(listener, netip.MustParseAddr(host))
		if err != nil {
			return n, longest, err.Error()
		}
		longest = max(longest, delay)
	}
	return n, longest, ""
}

func TestConnectionLimits(t *testing.T) {
	type try struct {
		listener, host string
		want           int
		delay          time.Duration
		remedy         string
	}
	two := func(settings ...string) []string { return append(settings, twoListeners...) }
	for name, tc := range map[string]struct {
		settings []string
		rates    map[string]float64
		tries    []try
	}{
		"none":              {tries: []try{{"PLAINTEXT", "::1", 50, 0, ""}}},
		"the only listener": {settings: []string{"max.connections=3"}, tries: []try{{"PLAINTEXT", "::1", 3, 0, "raise max.connections"}}},
		"brokers get in": {settings: two("max.connections=3"), tries: []try{
			{"OUT", "::1", 3, 0, "raise max.connections"}, {"IN", "::1", 50, 0, ""},
		}},
		"by listener": {settings: two("max.connections=5", "listener.name.in.max.connections=2"), tries: []try{
			{"IN", "::1", 2, 0, "raise its max.connections"}, {"OUT", "::1", 3, 0, "raise max.connections"},
		}},
		"by address": {settings: two("max.connections.per.ip=2", "max.connections.per.ip.overrides=127.0.0.2:4,127.0.0.3:0"), tries: []try{
			{"OUT", "127.0.0.1", 2, 0, "per.ip"}, {"IN", "::ffff:127.0.0.1", 0, 0, "per.ip"},
			{"OUT", "127.0.0.2", 4, 0, "overrides"}, {"OUT", "127.0.0.3", 0, 0, "overrides"},
		}},
		"rate": {settings: two("max.connection.creation.rate=2", "listener.name.in.max.connection.creation.rate=4"), tries: []try{
			{"OUT", "::1", 22, time.Second, "raise max.connection.creation.rate"}, {"IN", "::1", 44, time.Second, "raise its max.connection.creation.rate"},
		}},
		"rate by address": {rates: map[string]float64{"": 1, "0:0::1": 2}, tries: []try{
			{"PLAINTEXT", "127.0.0.1", 11, time.Second, "connection_creation_rate"}, {"PLAINTEXT", "127.0.0.2", 11, time.Second, "connection_creation_rate"},
			{"PLAINTEXT", "::1", 22, time.Second, "connection_creation_rate"},
		}},
	} {
		synctest.Test(t, func(t *testing.T) {
			image := metadata.Empty()
			for ip, rate := range tc.rates {
				image = with(t, image, &metadata.QuotaSet{Entity: metadata.QuotaEntity{IP: named(ip)}, Values: metadata.QuotaValues{metadata.ConnectionCreationRate: rate}})
			}
			c := NewConnections(load(t, tc.settings...), func() *metadata.Image { return image })
			for _, try := range tc.tries {
				if n, delay, refusal := admitted(c, try.listener, try.host); n != try.want || delay != try.delay || !strings.HasSuffix(refusal, try.remedy) {
					t.Errorf("%s: admitted %d after up to %v and then said %q, want %v", name, n, delay, refusal, try)
				}
			}
		})
	}
}

func TestConnectionLimitsFollowTimeAndMetadata(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		image := metadata.Empty()
		c := NewConnections(load(t), func() *metadata.Image { return image })
		want := func(what string, want int) {
			t.Helper()
			if n, _, _ := admitted(c, "PLAINTEXT", "::1"); n != want {
				t.Errorf("%s: admitted %d, want %d", what, n, want)
			}
		}
		_, release, _ := c.Admit("PLAINTEXT", netip.IPv6Loopback())
		image = with(t, image, &metadata.BrokerOverrides{Broker: ids.NoNode, Overrides: config.Overrides{"max.connections.per.ip": "3"}})
		want("with one open from before the limit", 2)
		release()
		release()
		want("after that one has closed", 1)

		image = with(t, image, &metadata.BrokerOverrides{Broker: ids.NoNode})
		image = with(t, image, &metadata.QuotaSet{Entity: metadata.QuotaEntity{IP: byDefault}, Values: metadata.QuotaValues{metadata.ConnectionCreationRate: 1}})
		want("under a new quota", 11)
		time.Sleep(3 * time.Second)
		want("three seconds on", 3)
	})
}
