package limits

import (
	"log/slog"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/config"
)

func TestCgroupLimit(t *testing.T) {
	const (
		disk = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
		v2   = disk + "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n"
		v1   = disk + "31 22 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n" +
			"32 22 0:28 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n33 22 0:29 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
	)
	type files map[string]string // below /sys/fs/cgroup
	for name, tc := range map[string]struct {
		cgroup, mounts string
		files          files
		want           int64
	}{
		"no such system": {},
		"v2, none":       {"0::/a\n", v2, files{"a/memory.max": "max\n"}, 0},
		"v2, container":  {"0::/\n", v2, files{"memory.max": "1000\n"}, 1000},
		"v2, own":        {"0::/a/b\n", v2, files{"a/memory.max": "2000\n", "a/b/memory.max": "1000\n", "c/memory.max": "5\n"}, 1000},
		"v2, a parent's": {"0::/a/b/c\n", v2, files{"a/memory.max": "1000\n", "a/b/memory.max": "max\n"}, 1000},
		"v2, throttled":  {"0::/a\n", v2, files{"a/memory.max": "2000\n", "a/memory.high": "1000\n"}, 1000},
		"v2, escaped":    {"0::/a\\x2db:c/d\n", `1 1 0:1 /a\134x2db:c /sys/fs/cgroup rw - cgroup2 none rw`, files{"d/memory.max": "7"}, 7},
		"v2, another's":  {"0::/ab\n", "1 1 0:1 /a /sys/fs/cgroup rw - cgroup2 none rw", files{"memory.max": "7"}, 0},
		"v1, none":       {"4:memory:/a\n", v1, files{"memory/a/memory.stat": "hierarchical_memory_limit 9223372036854771712\n"}, 0},
		"v1 beside v2": {"0::/x\n4:memory:/a/b\n3:cpu:/\n", v1,
			files{"memory/a/b/memory.stat": "rss 1\nhierarchical_memory_limit 1000\nhierarchical_memsw_limit 9\n"}, 1000},
		"v1, container": {"4:cpu,memory:/docker/1f\n", "1 1 0:1 /docker/1f /sys/fs/cgroup/memory ro - cgroup cgroup rw,cpu,memory\n",
			files{"memory/memory.limit_in_bytes": "1000\n"}, 1000},
		"cut-off lines": {"memory\n0::/\n", "1 - cgroup2\n - cgroup x y\n", files{"memory.max": "7"}, 0},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(tc.cgroup)}, "proc/self/mountinfo": {Data: []byte(tc.mounts)}}
		for name, text := range tc.files {
			root["sys/fs/cgroup/"+name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := cgroupLimit(root); got != tc.want {
			t.Errorf("%s: got %d, want %d", name, got, tc.want)
		}
	}
}

var lone = Layout{Nodes: 1, Brokers: 1}

func TestSharesAddUpToNoMoreThanTheDescriptors(t *testing.T) {
	for _, l := range []Layout{
		lone, {Nodes: 4, Brokers: 3, Voters: 1}, {Nodes: 10, Brokers: 1, Voters: 9}, {Nodes: 73, Brokers: 64, Voters: 9, Tiered: true},
		{Nodes: 1, Brokers: 1, Voters: 1, MultiProcess: true, Tiered: true}, {Nodes: 1, Voters: 1, MultiProcess: true},
	} {
		runs := false
		for limit := 1; limit < 1<<21; limit += 1 + limit/100 {
			s, err := Process{Descriptors: limit}.Share(l)
			if err != nil {
				if runs || !strings.Contains(err.Error(), "ulimit -n") {
					t.Fatalf("%+v with %d: %v", l, limit, err)
				}
				continue
			}
			runs = true
			n := s.Node
			kept := processDescriptors + l.Nodes*nodeDescriptors + l.Brokers*brokerDescriptors
			shared := s.HTTP + l.Voters*n.Links + l.Brokers*(n.Files+n.Clients+2*n.Peers+n.Peers/2)
			idle := l.Brokers > 0 && (n.Files < 2 || n.Clients < 4) || (l.Brokers > 1 || l.Brokers == 1 && l.MultiProcess) && n.Peers == 0
			if kept+shared > limit || idle || l.Voters > 0 && n.Links < l.Nodes {
				t.Fatalf("%+v with %d: %+v", l, limit, s)
			}
		}
		if !runs {
			t.Errorf("%+v runs with no limit", l)
		}
	}
}

func TestMemoryShares(t *testing.T) {
	const mib = 1 << 20
	for name, tc := range map[string]struct {
		Process
		layout  Layout
		memory  config.Memory
		clients int
		remedy  string
	}{
		"no limit":             {Process{}, lone, 0, 0, ""},
		"a cgroup":             {Process{Cgroup: 128 * mib}, lone, 96 * mib, 768, moreMemory},
		"three brokers":        {Process{Cgroup: 128 * mib}, Layout{Nodes: 4, Brokers: 3, Voters: 1}, 32 * mib, 256, moreMemory},
		"fewer descriptors":    {Process{Cgroup: 128 * mib, Descriptors: 1024}, lone, 96 * mib, 687, moreDescriptors},
		"a higher GOMEMLIMIT":  {Process{Cgroup: 128 * mib, Go: 1 << 62}, lone, 96 * mib, 768, moreMemory},
		"a lower GOMEMLIMIT":   {Process{Cgroup: 512 * mib, Go: 88 * mib}, lone, 96 * mib, 768, moreMemory},
		"a tiny GOMEMLIMIT":    {Process{Go: 1}, lone, 16 * mib, 128, moreMemory},
		"the least of cgroups": {Process{Cgroup: 48 * mib}, lone, 16 * mib, 128, moreMemory},
	} {
		s, err := tc.Share(tc.layout)
		if n := s.Node; err != nil || n.Memory != tc.memory || n.Clients != tc.clients || n.Remedy != tc.remedy {
			t.Errorf("%s: got %+v, %v", name, s, err)
		}
	}
	if _, err := (Process{Cgroup: 47 * mib}).Share(lone); err == nil || !strings.Contains(err.Error(), "at least 48 MiB: raise") {
		t.Errorf("too small a cgroup: %v", err)
	}
}

func TestFullHeapRefusesNewStateFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var live int64
		collections := 0
		h := &heap{usable: 800, live: func() int64 { return live }, collect: func() { collections++ }, logger: slog.New(slog.DiscardHandler)}
		for bytes, want := range map[int64][2]bool{300: {false, false}, 301: {true, false}, 400: {true, false}, 401: {true, true}} {
			live = bytes
			if got := [2]bool{h.refuses(config.NewState), h.refuses(config.MoreState)}; got != want {
				t.Errorf("with %d bytes alive, it refuses %v, want %v", live, got, want)
			}
		}
		live = 800
		time.Sleep(recheckInterval)
		h.refuses(config.NewState)
		if collections != 2 {
			t.Errorf("%d collections, want one in each interval", collections)
		}
	})
}
