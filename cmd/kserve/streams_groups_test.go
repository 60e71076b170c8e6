package main

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/kservetest"
)

// streamsBeat joins or leaves the streams group "app", whose one subtopology reads the given topics.
func streamsBeat(t *testing.T, client *kgo.Client, epoch int32, sources ...string) {
	t.Helper()
	req := kmsg.StreamsGroupHeartbeatRequest{Group: "app", MemberID: "a", MemberEpoch: epoch, ProcessID: new("p")}
	if epoch == 0 {
		req.ActiveTasks, req.StandbyTasks, req.WarmupTasks = []kmsg.TaskIDs{}, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}
		req.RebalanceTimeoutMillis, req.UserEndpoint = 60_000, &kmsg.StreamsGroupHeartbeatRequestUserEndpoint{Host: "h", Port: 80}
		req.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{
			Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: "0", SourceTopics: sources}},
		}
	}
	found := kadm.NewClient(client).FindGroupCoordinators(t.Context(), "app")["app"]
	must.NoError(t, found.Err)
	resp, err := req.RequestWith(t.Context(), client.Broker(int(found.NodeID)))
	must.NoError(t, err)
	if resp.ErrorCode != 0 {
		t.Fatalf("the heartbeat failed: %+v", resp)
	}
}

func TestGroupCommandsWorkOnStreamsGroups(t *testing.T) {
	addr := kservetest.New(t, kserve.Topic("t", 2, 1), kserve.Topic("u", 1, 1), kserve.Set("offsets.topic.num.partitions", "1"),
		kserve.Set("group.streams.initial.rebalance.delay.ms", "0")).Addrs()[0]
	c := caller{t, "-b " + addr}
	client, err := kgo.NewClient(kgo.SeedBrokers(addr))
	must.NoError(t, err)
	defer client.Close()
	streamsBeat(t, client, 0, "t", "u")
	c.ok("groups list", "\napp streams Stable 1\n$")
	c.ok("groups describe app", `(?s)127.0.0.1 3\n\nMEMBER PROCESS ACTIVE STANDBY\na p 0_0,0_1 -\n.*\nu 0 - 0 0 a no commit\n`)
	c.ok("groups describe app --json", `"tasks":\[{"member":"a","process":"p","active":\["0_0","0_1"\],"standby":\[\]}\]`)
	c.fails("groups reset app --to 0", "has members")
	streamsBeat(t, client, -1)
	c.ok("groups reset app --topic u --to earliest", "TO\nu 0 - 0\n$")
	c.ok("groups delete app", "Deleted group app")
	c.fails("groups describe app", "does not exist")
}

func TestTheHTTPAPIShowsStreamsGroups(t *testing.T) {
	layout := sim.ServerLayout{Brokers: 1, Topics: []string{"t:2:1"}, Settings: []string{
		"group.streams.initial.rebalance.delay.ms=0", "group.streams.assignment.interval.ms=0",
	}}
	sim.RunServer(t, layout, func(t *testing.T, s *sim.Server) {
		client := s.Client()
		streamsBeat(t, client, 0, "t", "u")
		s.Want("GET group?name=app", http.StatusOK, `"problem":"Source topics are missing: u.`)
		_, err := s.Admin.CreateTopic(t.Context(), 1, 1, nil, "u")
		must.NoError(t, err)
		s.Await("group?name=app", `"assignor":"sticky","members"`)
		streamsBeat(t, client, 0, "t", "u")
		s.Want("GET group?name=app", http.StatusOK, `"thread":{"process":"p","endpoint":"h:80","active":{"count":2,"names":["0_0","0_1"]}`)
		resp, err := s.HTTP.Get("http://" + s.Fleet.HTTPAddr() + "/metrics")
		must.NoError(t, err)
		defer resp.Body.Close()
		const want = `kserve_group_members{group="app",topic="u"} 1`
		if metrics := string(must.Value(io.ReadAll(resp.Body))); !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s:\n%s", want, metrics)
		}
		streamsBeat(t, client, -1)
		s.Want("DELETE group?name=app", http.StatusNoContent, "")
	})
}
