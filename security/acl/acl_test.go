package acl

import (
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
)

const read, write, topic = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic

var on = config.Security{Authorizer: true}

// imageOf applies ACLs written as "allow USER HOST OPERATION TYPE NAME". A name such as "a*" is a
// prefix, and a minus in front removes the ACL.
func imageOf(t *testing.T, lines ...string) *metadata.Image {
	d := metadata.Empty().Edit()
	for _, line := range lines {
		line, removed := strings.CutPrefix(line, "-")
		f := strings.Fields(line)
		a := metadata.ACL{Principal: "User:" + f[1], Host: f[2], ACLPattern: metadata.ACLPattern{Type: kmsg.ACLResourcePatternTypeLiteral, Name: f[5]}}
		a.Permission, _ = kmsg.ParseACLPermissionType(f[0])
		a.Operation, _ = kmsg.ParseACLOperation(f[3])
		a.Resource, _ = kmsg.ParseACLResourceType(f[4])
		if prefix, ok := strings.CutSuffix(a.Name, "*"); ok && prefix != "" {
			a.Type, a.Name = kmsg.ACLResourcePatternTypePrefixed, prefix
		}
		if err := d.Apply(&metadata.ACLSet{ACL: a, Removed: removed}); err != nil || a.Permission == 0 || a.Operation == 0 || a.Resource == 0 {
			t.Fatalf("%s: read as %v: %v", line, a, err)
		}
	}
	return &d.Image
}

func alice(host string) *protocol.Call {
	return &protocol.Call{ClientID: "app", Host: netip.MustParseAddr(host), Identity: protocol.Identity{Principal: "User:alice"}}
}

func quiet(settings config.Security) *Authorizer { return New(settings, slog.New(slog.DiscardHandler)) }

func TestWhatAliceMayDoToOrders(t *testing.T) {
	const all = "READ WRITE CREATE DELETE ALTER DESCRIBE DESCRIBE_CONFIGS ALTER_CONFIGS"
	lenient := config.Security{Authorizer: true, AllowIfNoACL: true}
	for name, tc := range map[string]struct {
		settings config.Security
		acls     string
		want     string
	}{
		"no ACL":                   {on, "", ""},
		"switched off":             {config.Security{}, "deny alice * all topic *", all},
		"a super user":             {config.Security{Authorizer: true, SuperUsers: []string{"User:alice"}}, "deny alice * all topic *", all},
		"literal":                  {on, "allow alice * read topic orders", "READ DESCRIBE"},
		"literal is no prefix":     {on, "allow alice * read topic order", ""},
		"prefixes":                 {on, "allow alice * write topic o*, allow alice * create topic orders*, allow alice * read topic orders2*", "WRITE CREATE DESCRIBE"},
		"wildcards":                {on, "allow * * alter_configs topic *", "DESCRIBE_CONFIGS ALTER_CONFIGS"},
		"another user or type":     {on, "allow bob * all topic orders, allow alice * all group orders", ""},
		"deny before allow":        {on, "allow alice * read topic orders, deny * * all topic o*", ""},
		"a denial implies nothing": {on, "allow alice * read topic *, deny alice * read topic orders", "DESCRIBE"},
		"removed":                  {on, "allow alice * read topic o*, allow alice * delete topic o*, allow bob * read topic x*, -allow alice * read topic o*, -allow bob * read topic x*", "DELETE DESCRIBE"},
		"lenient, no ACL":          {lenient, "allow bob * read topic other", all},
		"lenient, another's ACL":   {lenient, "allow bob * read topic o*", ""},
		"lenient, the last gone":   {lenient, "allow bob * read topic o*, allow bob * read topic o*, -allow bob * read topic o*", all},
	} {
		image := imageOf(t, strings.FieldsFunc(strings.ReplaceAll(tc.acls, ", ", ","), func(r rune) bool { return r == ',' })...)
		var got []string
		set := quiet(tc.settings).For(image, alice("10.0.0.1")).Operations(topic, "orders")
		for op := range kmsg.ACLOperation(16) {
			if set&(1<<op) != 0 {
				got = append(got, op.String())
			}
		}
		if got := strings.Join(got, " "); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestHosts(t *testing.T) {
	for _, tc := range []struct {
		acl, client string
		want        bool
	}{
		{"10.0.0.1", "10.0.0.1", true}, {"10.0.0.1", "10.0.0.10", false}, {"10.0.0.1", "::ffff:10.0.0.1", true},
		{"0:0:0:0:0:0:0:1", "::1", true}, {"[FE80::1]", "fe80::1%eth0", true},
		{"10.0.0.1/8", "10.255.0.1", true}, {"10.0.0.0/8", "11.0.0.0", false}, {"2001:db8::/32", "2001:db8:1::1", true},
		{"::/0", "10.0.0.1", false}, {"localhost", "127.0.0.1", false},
	} {
		if got := quiet(on).For(imageOf(t, "allow alice "+tc.acl+" read topic t"), alice(tc.client)).May(read, topic, "t"); got != tc.want {
			t.Errorf("an ACL for %s and a client at %s: got %v", tc.acl, tc.client, got)
		}
	}
}

func TestMayWriteSomeTopic(t *testing.T) {
	for acls, want := range map[string]bool{
		"allow alice * write topic t":                             true,
		"allow * * all topic t*":                                  true,
		"allow alice * read topic t":                              false,
		"allow alice 10.0.0.2 write topic t":                      false,
		"allow alice * write topic t*,deny alice * write topic t": true,
		"allow alice * write topic tt*,deny * * write topic t*":   false,
		"allow alice * write topic t,deny alice * all topic *":    false,
	} {
		if got := quiet(on).For(imageOf(t, strings.Split(acls, ",")...), alice("10.0.0.1")).MayWriteSomeTopic(); got != want {
			t.Errorf("%s: got %v", acls, got)
		}
	}
}

func TestReplicatingTakesBothStandingAndARight(t *testing.T) {
	granted, none := imageOf(t, "allow alice * cluster_action cluster kafka-cluster"), imageOf(t)
	for name, tc := range map[string]struct {
		image                    *metadata.Image
		node, mayReplicate, want bool
	}{
		"a node": {none, true, true, true}, "both": {granted, false, true, true},
		"no right": {none, false, true, false}, "no standing": {granted, false, false, false},
	} {
		c := alice("10.0.0.1")
		c.Node, c.MayReplicate = tc.node, tc.mayReplicate
		if !tc.node {
			c.CheckNodeRights = func() error { return quiet(on).CheckNode(tc.image, c.Principal, c.Host, true) }
		}
		if got := quiet(on).For(tc.image, c).MayReplicate(); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
	lenient := quiet(config.Security{Authorizer: true, AllowIfNoACL: true})
	c := alice("10.0.0.1")
	if lenient.CheckNode(none, c.Principal, c.Host, false) == nil || lenient.CheckNode(granted, c.Principal, c.Host, false) != nil {
		t.Error("one who resembles no node needs an ACL, and not the lack of one")
	}
}

func TestChecksDoNotAllocate(t *testing.T) {
	var lines []string
	for i := range 1000 {
		lines = append(lines, fmt.Sprintf("allow u%d * read topic t%d*", i, i), fmt.Sprintf("allow alice 10.0.0.0/8 read topic t%d", i))
	}
	a, image, c := quiet(on), imageOf(t, lines...), alice("10.0.0.1")
	if n := testing.AllocsPerRun(100, func() {
		if r := a.For(image, c); !r.May(read, topic, "t500") || r.May(write, topic, "t500") {
			t.Fatal("wrong answer")
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestRefusalsAreLoggedWithinLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		a, image := New(on, slog.New(slog.NewTextHandler(&log, nil))), imageOf(t)
		r := a.For(image, alice("10.0.0.1"))
		r.Sees(read, topic, "listed")
		for i := range 100 {
			r.May(read, topic, fmt.Sprint("t", i/2))
		}
		a.For(image, &protocol.Call{Identity: protocol.Identity{Principal: "User:bob"}}).May(read, topic, "t")
		time.Sleep(denialPeriod)
		r.May(read, topic, "t0")

		lines := strings.Split(strings.TrimSpace(log.String()), "\n")
		if len(lines) != maxDenialsOfUser+2 {
			t.Fatalf("logged:\n%s", &log)
		}
		for i, want := range map[int]string{
			0:                `principal=User:alice host=10.0.0.1 client=app operation=READ resource=TOPIC name=t0 reason="no ACL allows it: add one`,
			1:                "name=t1",
			maxDenialsOfUser: "User:bob",
		} {
			if !strings.Contains(lines[i], want) {
				t.Errorf("line %d lacks %s: %s", i, want, lines[i])
			}
		}
	})
}
