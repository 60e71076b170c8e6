package control

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/web/api"
)

func TestWhichServerIsTakenForTheOneMeant(t *testing.T) {
	server := httpServer{Identity: api.Identity{Runs: []string{"own"}, Advertised: []string{"localhost:9092"}}}
	silent := probeResult{addr: "127.0.0.1:9092", failure: errors.New("silent")}
	vacant := probeResult{addr: "127.0.0.1:9092", unreachable: true, failure: errors.New("refused")}
	for name, tc := range map[string]struct {
		named givenAddresses
		found probeResult
		want  bool
	}{
		"defaults, the same":            {givenAddresses{}, probeResult{run: "own"}, true},
		"defaults, another":             {givenAddresses{}, probeResult{run: "other"}, false},
		"defaults, something unknown":   {givenAddresses{}, silent, false},
		"defaults, no broker":           {givenAddresses{}, vacant, true},
		"a broker that is not there":    {givenAddresses{brokers: true}, vacant, false},
		"both, its silent broker":       {givenAddresses{brokers: true, http: true}, silent, true},
		"both, a silent stranger":       {givenAddresses{brokers: true, http: true}, probeResult{addr: "prod:9092", failure: silent.failure}, false},
		"both, a copy at its broker's":  {givenAddresses{brokers: true, http: true}, probeResult{addr: "localhost:9092", run: "other"}, false},
		"a port that the process holds": {givenAddresses{brokers: true}, probeResult{held: true}, true},
	} {
		if err := server.checkSameCluster(tc.named, []probeResult{tc.found}); (err == nil) != tc.want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestASilentBrokerBehindMappedPortsIsRefusedWithTheFlagThatGoesOn(t *testing.T) {
	mapped := httpServer{addr: "127.0.0.1:9080", Identity: api.Identity{Advertised: []string{"localhost:9092"}}}
	err := mapped.checkSameCluster(givenAddresses{}, []probeResult{{addr: defaultBrokerAddr, failure: errors.New("silent")}})
	if err == nil || !strings.HasSuffix(err.Error(), "give --http 127.0.0.1:9080") {
		t.Errorf("got %v", err)
	}
	named := Client{HTTP: mapped.addr}
	must.NoError(t, named.Confirm()) // it asks nobody
}

func TestAPortCountsOnlyOnTheServersOwnHost(t *testing.T) {
	for _, tc := range []struct {
		host, bound, target string
		want                bool
	}{
		{"127.0.0.1", "127.0.0.1:9092", "127.0.0.1:9092", true},
		{"127.0.0.1", "[::]:9092", "127.0.0.2:9092", true},
		{"127.0.0.1", "127.0.0.1:9092", "127.0.0.2:9092", false},
		{"127.0.0.1", "127.0.0.1:9092", "127.0.0.1:9093", false},
		{"127.0.0.1", "[::]:9092", "192.0.2.1:9092", false},
		{"192.0.2.1", "[::]:9092", "192.0.2.1:9092", true},
		{"192.0.2.1", "127.0.0.1:9092", "127.0.0.1:9092", false},
		{"behind a mapped port", "[::]:9092", "127.0.0.1:9092", false},
	} {
		server := httpServer{Identity: api.Identity{Bound: []string{tc.bound}}}
		server.host, _ = netip.ParseAddr(tc.host)
		if got := server.holds([]netip.AddrPort{netip.MustParseAddrPort(tc.target)}); got != tc.want {
			t.Errorf("%+v: got %t", tc, got)
		}
	}
}

func TestAContainersHealthDoesNotDependOnWhoHoldsTheUsualPort(t *testing.T) {
	inside := []string{"KSERVE_CONTAINER=true"}
	unnamed, named := readyCommand{}, readyCommand{Client{BootstrapServer: "kafka:9092"}}
	if unnamed.mustConfirm(inside) {
		t.Error("the health check asks a broker that nobody has named")
	}
	if !named.mustConfirm(inside) || !unnamed.mustConfirm(nil) {
		t.Error("another cluster may pass for the one that is meant")
	}
}
