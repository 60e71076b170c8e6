package handlers_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func (g *testGroup) list(req kmsg.ListGroupsRequest) (lines []string) {
	for _, l := range sim.Ask[*kmsg.ListGroupsResponse](g.m, &req).Groups {
		lines = append(lines, strings.Join([]string{l.Group, l.ProtocolType, l.GroupState, l.GroupType}, ","))
	}
	return lines
}

func TestListGroupsAtEveryVersion(t *testing.T) {
	runGroup(t, groupLayout(threeBrokers), func(t *testing.T, g *testGroup) {
		g.stable(g.outsider())
		g.named("simple").outsider().commit(g.topic, 1)
		all := []string{"g,consumer,Stable,classic", "simple,,Empty,classic"}
		eachVersion(g.m, kmsg.ListGroups, func(v int16) {
			want := since(v, 5, all, since(v, 4, []string{"g,consumer,Stable,", "simple,,Empty,"}, []string{"g,consumer,,", "simple,,,"}))
			equal(t, at(v, "all"), g.list(kmsg.ListGroupsRequest{Version: v}), want)
			equal(t, at(v, "at another broker"), g.bystander().list(kmsg.ListGroupsRequest{Version: v}), nil)
		})
		equal(t, "by state", g.list(kmsg.ListGroupsRequest{Version: 5, StatesFilter: []string{" STABLE", "x"}}), all[:1])
		equal(t, "by type", g.list(kmsg.ListGroupsRequest{Version: 5, TypesFilter: []string{"Classic"}}), all)
		equal(t, "by another type", g.list(kmsg.ListGroupsRequest{Version: 5, TypesFilter: []string{"consumer"}}), nil)
	})
}
