package advertise

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
)

const container, gateway, sibling, faraway = "172.17.0.2", "172.17.0.1", "172.17.0.3", "10.1.2.3"

func newBook(inContainer bool, log *bytes.Buffer) *Resolver {
	b := New(&config.Node{InContainer: inContainer}, slog.New(slog.NewTextHandler(log, nil)))
	b.readNetworks = func() networks {
		return networks{[]netip.Prefix{netip.MustParsePrefix(container + "/16")}, []netip.Addr{netip.MustParseAddr(gateway)}}
	}
	return b
}

func callFrom(host string) *protocol.Call {
	local, remote := container, netip.MustParseAddr(host)
	if remote.IsLoopback() {
		local = host
	}
	return &protocol.Call{Listener: "L", Host: remote, Local: &net.TCPAddr{IP: net.ParseIP(local), Port: 9092}}
}

func TestEachClientGetsAnAddressThatSuitsIt(t *testing.T) {
	automatic := func(host string, port int32) metadata.Endpoint {
		return metadata.Endpoint{Listener: "L", Host: host, Port: port, Automatic: true}
	}
	oneProcess := []metadata.Endpoint{automatic("127.0.0.1", 1), automatic("127.0.0.1", 2)}
	twoHosts := []metadata.Endpoint{automatic("a", 1), automatic("b", 2)}
	chosen := []metadata.Endpoint{{Listener: "L", Host: "kafka", Port: 1}}
	remapped := []metadata.Endpoint{{Listener: "L", Host: "127.0.0.1", Port: 1, Automatic: true, OutsideHost: "out", OutsidePort: 7}}
	for name, tc := range map[string]struct {
		endpoints              []metadata.Endpoint
		bare                   bool
		from, serverName, want string
	}{
		"the host":                      {endpoints: oneProcess, from: gateway, want: "localhost:1 localhost:2"},
		"Docker Desktop's host":         {endpoints: oneProcess, from: "192.168.65.1", want: "localhost:1 localhost:2"},
		"a sibling":                     {endpoints: oneProcess, from: sibling, want: "172.17.0.2:1 172.17.0.2:2"},
		"a pod elsewhere":               {endpoints: oneProcess, from: faraway, want: "172.17.0.2:1 172.17.0.2:2"},
		"loopback":                      {endpoints: oneProcess, from: "::1", want: "::1:1 ::1:2"},
		"a router, with no container":   {endpoints: oneProcess, from: gateway, bare: true, want: "172.17.0.2:1 172.17.0.2:2"},
		"TLS":                           {endpoints: oneProcess, from: sibling, serverName: "k", want: "k:1 k:2"},
		"the host of two containers":    {endpoints: twoHosts, from: gateway, want: "localhost:1 localhost:2"},
		"a sibling of two containers":   {endpoints: twoHosts, from: sibling, serverName: "a", want: "a:1 b:2"},
		"a setting wins":                {endpoints: chosen, from: gateway, serverName: "k", want: "kafka:1"},
		"remapped, for the host":        {endpoints: remapped, from: gateway, want: "out:7"},
		"remapped, for another host":    {endpoints: remapped, from: faraway, want: "out:7"},
		"remapped, for a sibling":       {endpoints: remapped, from: sibling, want: "172.17.0.2:1"},
		"remapped, with no container":   {endpoints: remapped, from: "127.0.0.1", bare: true, want: "out:7"},
		"a broker without the listener": {endpoints: []metadata.Endpoint{{Listener: "M"}}, from: gateway},
	} {
		draft := metadata.Empty().Edit()
		for i, e := range tc.endpoints {
			if err := draft.Apply(&metadata.Broker{ID: ids.Node(i), Endpoints: []metadata.Endpoint{e}}); err != nil {
				t.Fatal(err)
			}
		}
		call := callFrom(tc.from)
		call.ServerName = tc.serverName
		client := newBook(!tc.bare, new(bytes.Buffer)).For(call)
		var got []string
		for _, b := range draft.Brokers() {
			if host, port, ok := client.Address(&draft.Image, b); ok {
				got = append(got, fmt.Sprint(host, ":", port))
			}
		}
		if got := strings.Join(got, " "); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestGatewaysAreReadFromTheRoutingTables(t *testing.T) {
	zeros := strings.Repeat("0", 32)
	v4 := fmt.Sprintf("Iface\tDestination\tGateway\neth0\t00000000\t%08X\neth0\t000011AC\t00000000\n", binary.NativeEndian.Uint32([]byte{172, 17, 0, 1}))
	v6 := fmt.Sprintf("%s 00 %[1]s 00 fd%s1 00000400\n%[1]s 00 %[1]s 00 %[1]s ffffffff\n", zeros, zeros[:29])
	if got := fmt.Sprint(gatewaysIn(v4, v6)); got != "[172.17.0.1 fd00::1]" {
		t.Errorf("got %s", got)
	}
}

func TestOnlyAHostThatNeverArrivesIsReported(t *testing.T) {
	// A story has s for a direction to host, a for an arrival, l for a listing, and . for a second.
	for name, tc := range map[string]struct {
		from, host, story string
		want              int
	}{
		"lost":              {gateway, "localhost", "s.s.s", 1},
		"told once":         {gateway, "localhost", "s.s.s.s.s", 1},
		"and reminded":      {gateway, "localhost", strings.Repeat("s.", 303), 2},
		"starting":          {gateway, "localhost", "sss.s", 0},
		"twice":             {gateway, "localhost", "s...s", 0},
		"idle":              {gateway, "localhost", strings.Repeat("s"+strings.Repeat(".", 30), 4), 0},
		"has arrived":       {gateway, "localhost", "sa.s.s.s", 0},
		"lists topics":      {gateway, "localhost", "sl.sl.sl.sl", 0},
		"dialled that":      {sibling, container, "s.s.s", 0},
		"a health check":    {"127.0.0.1", "kafka", "s.s.s", 0},
		"a sibling, misled": {sibling, "localhost", "s.s.s", 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			var log bytes.Buffer
			b, c := newBook(true, &log), callFrom(tc.from)
			for _, step := range tc.story {
				switch step {
				case 's':
					b.Sent(c, tc.host, 9092)
				case 'a':
					b.Arrived(c)
				case 'l':
					b.Listed(c)
				default:
					time.Sleep(time.Second)
				}
			}
			if got := strings.Count(log.String(), "advertised="+tc.host+":9092"); got != tc.want {
				t.Errorf("%s: %d warnings, want %d: %s", name, got, tc.want, &log)
			}
		})
	}
}

func TestVisitorsAreBounded(t *testing.T) {
	b, c := newBook(false, new(bytes.Buffer)), callFrom(faraway)
	for range 2 * maxClientHosts {
		c.Host = c.Host.Next()
		b.Arrived(c)
	}
	if len(b.hosts) > maxClientHosts {
		t.Errorf("%d hosts are remembered", len(b.hosts))
	}
}
