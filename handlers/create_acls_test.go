package handlers_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

type (
	aclBinding = kmsg.CreateACLsRequestCreation
	aclFilter  = kmsg.DeleteACLsRequestFilter
)

// listACLs writes out what a filter matches, as in "LITERAL t User:alice".
func listACLs(m *sim.Machine, version int16, f aclFilter) (lines []string) {
	for _, r := range sim.Ask[*kmsg.DescribeACLsResponse](m, &kmsg.DescribeACLsRequest{
		Version: version, ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
	}).Resources {
		for _, a := range r.ACLs {
			lines = append(lines, fmt.Sprint(r.ResourcePatternType, " ", r.ResourceName, " ", a.Principal))
		}
	}
	return lines
}

func TestCreateACLsValidates(t *testing.T) {
	sim.Run(t, guarded(oneBroker), func(t *testing.T, c *sim.Cluster) {
		good := binding("alice", toRead, aTopic, "t")
		for name, spoil := range map[string]func(*aclBinding){
			"any resource":         func(b *aclBinding) { b.ResourceType = kmsg.ACLResourceTypeAny },
			"unknown resource":     func(b *aclBinding) { b.ResourceType = 8 },
			"match":                func(b *aclBinding) { b.ResourcePatternType = kmsg.ACLResourcePatternTypeMatch },
			"any operation":        func(b *aclBinding) { b.Operation = kmsg.ACLOperationAny },
			"unknown operation":    func(b *aclBinding) { b.Operation = 16 },
			"any permission":       func(b *aclBinding) { b.PermissionType = kmsg.ACLPermissionTypeAny },
			"no name":              func(b *aclBinding) { b.ResourceName = "" },
			"a name too long":      func(b *aclBinding) { b.ResourceName = strings.Repeat("x", 1024) },
			"another cluster":      func(b *aclBinding) { b.ResourceType = theCluster },
			"an untyped principal": func(b *aclBinding) { b.Principal = "alice" },
			"no host":              func(b *aclBinding) { b.Host = "" },
			"a bad range":          func(b *aclBinding) { b.Host = "10.0.0.0/33" },
		} {
			bad := good
			spoil(&bad)
			results := sim.Ask[*kmsg.CreateACLsResponse](c.Node(1), aclCreation(bad, good)).Results
			wantCode(t, name, results[0].ErrorCode, kerr.InvalidRequest)
			wantCode(t, name+", the good one behind it", results[1].ErrorCode, nil)
		}
		equal(t, "what is stored", listACLs(c.Node(1), 3, everyACL), []string{"LITERAL t User:alice"})

		var many []aclBinding
		for i := range 1000 {
			good.Host = fmt.Sprintf("10.0.%d.%d", i/256, i%256)
			many = append(many, good)
		}
		results := sim.Ask[*kmsg.CreateACLsResponse](c.Node(1), aclCreation(many...)).Results
		wantCode(t, "the last that fits one principal and pattern", results[998].ErrorCode, nil)
		wantCode(t, "the next", results[999].ErrorCode, kerr.PolicyViolation)
		wantCode(t, "deleting too much", deleteACLs(c.Node(1), 3, slices.Repeat([]aclFilter{everyACL}, 11)...)[0].ErrorCode, kerr.InvalidRequest)
		equal(t, "what is left", len(listACLs(c.Node(1), 3, everyACL)), 1000)
	})
}

func TestACLFiltersListWhatTheyDelete(t *testing.T) {
	const wild, prefixed, literal, group = "LITERAL * User:*", "PREFIXED t User:bob", "LITERAL t1 User:alice", "LITERAL t1 User:bob"
	sim.Run(t, guarded(oneBroker), func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		create := aclCreation(binding("*", toRead, aTopic, "*"), binding("bob", toWrite, aTopic, "t*"), binding("alice", toRead, aTopic, "t1"), binding("bob", toRead, aGroup, "t1"))
		for name, tc := range map[string]struct {
			narrow func(*aclFilter)
			want   []string
		}{
			"all":      {func(*aclFilter) {}, []string{wild, prefixed, literal, group}},
			"a name":   {func(f *aclFilter) { f.ResourceName = new("t1") }, []string{literal, group}},
			"no name":  {func(f *aclFilter) { f.ResourceName = new("") }, nil},
			"a type":   {func(f *aclFilter) { f.ResourceType = aGroup }, []string{group}},
			"prefixes": {func(f *aclFilter) { f.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed }, []string{prefixed}},
			"a user":   {func(f *aclFilter) { f.Principal = new("User:alice") }, []string{literal}},
			"a host":   {func(f *aclFilter) { f.Host = new("10.0.0.1") }, nil},
			"writing":  {func(f *aclFilter) { f.Operation = toWrite }, []string{prefixed}},
			"denials":  {func(f *aclFilter) { f.PermissionType = kmsg.ACLPermissionTypeDeny }, nil},
			"a match": {func(f *aclFilter) {
				f.ResourcePatternType, f.ResourceName = kmsg.ACLResourcePatternTypeMatch, new("t2")
			}, []string{wild, prefixed}},
		} {
			filter := everyACL
			tc.narrow(&filter)
			eachVersion(m, kmsg.DeleteACLs, func(v int16) {
				create.Version = v
				wantErrors(t, at(v, "creating"), sim.Ask[kmsg.Response](m, create))
				equal(t, at(v, name), listACLs(m, v, filter), tc.want)
				for _, result := range deleteACLs(m, v, filter, filter) {
					equal(t, at(v, name+", deleted"), len(result.MatchingACLs), len(tc.want))
				}
				equal(t, at(v, name+", left"), len(listACLs(m, v, everyACL)), 4-len(tc.want))
			})
		}
		wantCode(t, "an unknown filter", deleteACLs(m, 3, aclFilter{})[0].ErrorCode, kerr.InvalidRequest)
	})
}

func TestACLsOutliveControllersAndRestarts(t *testing.T) {
	for name, snapshotBytes := range map[string]int{"from the log": 1 << 20, "from a snapshot": 1} {
		t.Run(name, func(t *testing.T) {
			layout := guarded(sim.Layout{Brokers: 3}, fmt.Sprint("metadata.log.max.record.bytes.between.snapshots=", snapshotBytes))
			sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
				ask := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: new("t")}}}
				check := func(when string, m *sim.Machine) {
					equal(t, when, listACLs(m, 3, everyACL), []string{"PREFIXED t User:alice"})
					wantErrors(t, when+", alice", askAs(t, m, "alice", ask), kerr.UnknownTopicOrPartition)
					wantErrors(t, when+", bob", askAs(t, m, "bob", ask), noTopic)
				}
				allow(t, c.Node(1), "alice", toRead, aTopic, "t*")
				for i, m := range c.Brokers() { // one of them is the controller
					other := c.Brokers()[(i+1)%3]
					allow(t, m, "bob", toRead, aTopic, "t")
					m.Kill()
					revoke(t, other, "bob", "t")
					check("without a node", other)
					m.Start()
					c.AwaitReady()
				}
				for _, m := range c.Brokers() {
					m.LosePower(nil)
				}
				for _, m := range c.Brokers() {
					m.Start()
				}
				c.AwaitReady()
				for _, m := range c.Brokers() {
					check("after a power loss", m)
				}
			})
		})
	}
}
