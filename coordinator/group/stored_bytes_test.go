package group_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/group"
)

// The story writes every type of record, with each optional field present and absent. Logs outlive releases,
// so testdata/records.txt changes only with a new format.
func TestStoredBytesDoNotChange(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		g.broker.Apply(&metadata.TopicSet{ID: metadata.UUID{2}, Name: "u"})
		g.broker.CreateTopic("u", 1)
		_, err := g.rawBeat(group.Client{ID: "client", Host: "/host", Principal: "User:a"}, "a", 0, asInstance("i"), func(b *consumerHeartbeat) {
			b.RackID, b.ServerAssignor, b.SubscribedTopicRegex = new("rack"), new("range"), new("u.*")
		})
		wantErr(t, "a joins with every field", err, nil)
		g.want("b joins with few", g.beat("b", 0), "3 {}")
		g.want("a revokes", g.beat("a", 2), "2 {t[0] u[0]}")
		g.want("a commits", g.commitAs(9, "a", 2, 1), "no error")
		g.reload()
		g.want("a goes away", g.beat("a", -2, asInstance("i")), "-2")
		classic := g.member("c", -1)
		classic.protocols = []string{"range", "roundrobin"}
		wantErr(t, "c joins with the classic protocol", classic.join(9).err, nil)
		g.reload()
		g.want("a leaves", g.beat("a", -1), "-1")
		g.want("b leaves, and the group becomes a classic one", g.beat("b", -1), "-1")
		classic.leave()
		wantErr(t, "deleting the group", g.delete(), nil)

		var got strings.Builder
		for _, r := range g.log() {
			fmt.Fprintf(&got, "%x:%x\n", r.Key, r.Value)
		}
		want, err := os.ReadFile("testdata/records.txt")
		wantErr(t, "reading the fixture", err, nil)
		equal(t, "the keys and values", strings.Fields(got.String()), strings.Fields(string(want)))
	})
}
