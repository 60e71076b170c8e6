package main

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/web/api"
)

// serving starts a kserve in dir, and returns it with the addresses of its first broker and of its HTTP API.
func serving(t *testing.T, dir, flags string) (p *process, broker, api string) {
	t.Helper()
	p = launch(t, dir, "--listen 127.0.0.1:0 --http 127.0.0.1:0 "+flags)
	broker = p.ready()[0]
	return p, broker, p.logs("url=http://")
}

func TestCommandsRefuseAnotherClusterEvenACopy(t *testing.T) {
	dir, copied, plain := t.TempDir(), t.TempDir(), caller{t, ""}
	p, _, _ := serving(t, dir, "--topic orders")
	must.NoError(t, p.cmd.Process.Kill())
	p.wait()
	must.NoError(t, os.CopyFS(filepath.Join(copied, "kserve-data"), os.DirFS(filepath.Join(dir, "kserve-data"))))
	_, broker, api := serving(t, dir, "")
	_, other, _ := serving(t, copied, "--tls auto --user alice:secret")
	_, open, _ := serving(t, t.TempDir(), "--ephemeral")

	for _, line := range []string{"reset --force", "fault kill 1", "fault list", "trace", "advertise h:1", "ready"} {
		plain.fails(line+" -b "+other+" --http "+api, "belong to different clusters.*--http")
	}
	plain.fails("backup "+t.TempDir()+" -b "+open+" --http "+api, "belong to different clusters")
	byVariable := plain.command("reset --force --http " + api)
	byVariable.Env = append(byVariable.Env, "KSERVE_BOOTSTRAP_SERVER="+other)
	if out, err := byVariable.CombinedOutput(); err == nil || !strings.Contains(string(out), "different clusters") {
		t.Errorf("with the variable: %v: %s", err, out)
	}
	silent := occupy(t)
	must.NoError(t, silent.Close())
	plain.fails("reset --force -b "+silent.Addr().String()+" --http "+api,
		"nothing shows that the broker.*give --http "+api+` --bootstrap-server ""`)

	own := " -b " + broker + " --http " + api
	plain.fails("reset"+own, "before this start.*--force")
	plain.ok("topics list -b "+broker, "orders")
	plain.ok("fault drop --times 1"+own, "fault 1")
	plain.ok("fault list"+own, "fault 1") // the check has not used the rule up
	plain.ok("fault kill 1"+own, "fault 2")
	plain.ok("fault heal"+own, "healed")
	plain.ok("reset --force"+own, "back at its seed")
	plain.fails("topics describe orders -b "+broker, "does not exist")
	plain.ok("reset"+own, "back at its seed")
}

func TestAnyProcessOfAClusterKnowsItsBrokers(t *testing.T) {
	quorum := freeAddrs(t, 1)[0]
	_, _, api := serving(t, t.TempDir(), "--node-id 1 --voters 1@"+quorum)
	_, broker, _ := serving(t, t.TempDir(), "--node-id 2 --voters 1@"+quorum+" --advertise elsewhere.invalid:1 --set process.roles=broker")
	caller{t, ""}.ok("fault list -b "+broker+" --http "+api, "no fault")
}

func TestWhichServerIsTakenForTheOneMeant(t *testing.T) {
	server := httpServer{Identity: api.Identity{Runs: []string{"own"}, Advertised: []string{"localhost:9092"}}}
	silent := finding{addr: "127.0.0.1:9092", failure: errors.New("silent")}
	vacant := finding{addr: "127.0.0.1:9092", vacant: true, failure: errors.New("refused")}
	for name, tc := range map[string]struct {
		named naming
		found finding
		want  bool
	}{
		"defaults, the same":            {naming{}, finding{run: "own"}, true},
		"defaults, another":             {naming{}, finding{run: "other"}, false},
		"defaults, something unknown":   {naming{}, silent, false},
		"defaults, no broker":           {naming{}, vacant, true},
		"a broker that is not there":    {naming{brokers: true}, vacant, false},
		"both, its silent broker":       {naming{brokers: true, http: true}, silent, true},
		"both, a silent stranger":       {naming{brokers: true, http: true}, finding{addr: "prod:9092", failure: silent.failure}, false},
		"both, a copy at its broker's":  {naming{brokers: true, http: true}, finding{addr: "localhost:9092", run: "other"}, false},
		"a port that the process holds": {naming{brokers: true}, finding{held: true}, true},
	} {
		if err := server.judge(tc.named, []finding{tc.found}); (err == nil) != tc.want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestASilentBrokerBehindMappedPortsIsRefusedWithTheFlagThatGoesOn(t *testing.T) {
	mapped := httpServer{addr: "127.0.0.1:9080", Identity: api.Identity{Advertised: []string{"localhost:9092"}}}
	err := mapped.judge(naming{}, []finding{{addr: defaultBrokerAddr, failure: errors.New("silent")}})
	if err == nil || !strings.HasSuffix(err.Error(), "give --http 127.0.0.1:9080") {
		t.Errorf("got %v", err)
	}
	named := httpFlags{HTTP: mapped.addr}
	must.NoError(t, named.confirm()) // it asks nobody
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
	inside := []string{containerVariable + "=true"}
	unnamed, named := readyCommand{}, readyCommand{httpFlags{BootstrapServer: "kafka:9092"}}
	if unnamed.mustConfirm(inside) {
		t.Error("the health check asks a broker that nobody has named")
	}
	if !named.mustConfirm(inside) || !unnamed.mustConfirm(nil) {
		t.Error("another cluster may pass for the one that is meant")
	}
}
