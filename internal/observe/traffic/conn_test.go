package traffic_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/observe/traffic"
	"github.com/kserve-broker/kserve/protocol"
)

// answer has a new client get one response and leave. It returns the recorder that has watched that.
func answer(clients *traffic.ClientList, req kmsg.Request, resp kmsg.Response) *traffic.Recorder {
	recorder := traffic.NewRecorder(clients, metadata.Empty, "PLAINTEXT")
	conn := recorder.Observe(&protocol.Call{Listener: "PLAINTEXT", ClientID: "till", Host: netip.IPv6Loopback()})
	key := kmsg.Key(resp.Key())
	conn.Answered(key, conn.Asked(key, req), resp, false)
	conn.Closed()
	return recorder
}

func TestWhatIsRememberedOfAnAnswer(t *testing.T) {
	noLeader := kerr.LeaderNotAvailable.Code
	rebalancing := kerr.RebalanceInProgress.Code
	for name, tc := range map[string]struct {
		req  kmsg.Request
		resp kmsg.Response
		want string // the JSON that follows the count, or nothing for a normal step
	}{
		"a first join":               {resp: &kmsg.JoinGroupResponse{ErrorCode: kerr.MemberIDRequired.Code}},
		"a version that is too new":  {resp: &kmsg.ApiVersionsResponse{ErrorCode: kerr.UnsupportedVersion.Code}},
		"a heartbeat in a rebalance": {resp: &kmsg.HeartbeatResponse{ErrorCode: rebalancing}},
		"a commit in a rebalance": {
			req: &kmsg.OffsetCommitRequest{Group: "g"},
			resp: &kmsg.OffsetCommitResponse{Topics: []kmsg.OffsetCommitResponseTopic{{
				Topic: "t", Partitions: []kmsg.OffsetCommitResponseTopicPartition{{Partition: 2}, {Partition: 3, ErrorCode: rebalancing}},
			}}},
			want: `"topic":"t","group":"g","partition":3}`,
		},
		"a topic on its way": {resp: &kmsg.MetadataResponse{Topics: []kmsg.MetadataResponseTopic{{Topic: new("t"), ErrorCode: noLeader}}}},
		"an offline partition": {
			resp: &kmsg.MetadataResponse{Topics: []kmsg.MetadataResponseTopic{{
				Topic: new("t"), Partitions: []kmsg.MetadataResponseTopicPartition{{ErrorCode: noLeader}},
			}}},
			want: `"topic":"t","partition":0}`,
		},
		"a transaction without a coordinator": {
			req: &kmsg.FindCoordinatorRequest{CoordinatorType: 1},
			resp: &kmsg.FindCoordinatorResponse{Coordinators: []kmsg.FindCoordinatorResponseCoordinator{{
				Key: "x", ErrorCode: kerr.CoordinatorNotAvailable.Code, ErrorMessage: new("why"),
			}}},
			want: `"transactional_id":"x","message":"why"}`,
		},
		"a broker's setting, which may be a password": {
			resp: &kmsg.AlterConfigsResponse{Resources: []kmsg.AlterConfigsResponseResource{{
				ResourceType: kmsg.ConfigResourceTypeBroker, ErrorCode: kerr.InvalidConfig.Code, ErrorMessage: new("hunter2 is too short"),
			}}},
			want: `"count":1}`,
		},
	} {
		var clients traffic.ClientList
		if counted := answer(&clients, tc.req, tc.resp).Requests()[0].Errors; len(counted) != 1 {
			t.Errorf("%s: the metrics count %v", name, counted)
		}
		errs := clients.Clients()[0].Errors
		got, _ := json.Marshal(errs)
		normal := tc.want == ""
		if normal != (len(errs) == 0) || !strings.HasSuffix(string(got), tc.want+"]") {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
		if steps := traffic.NormalSteps(tc.resp); normal != (len(steps) == 1) {
			t.Errorf("%s: the normal steps are %v", name, steps)
		}
	}
}

func TestAClientsErrorsAreBounded(t *testing.T) {
	long := strings.Repeat("é", 10_000)
	resp := new(kmsg.CreateTopicsResponse)
	for i := range 1000 {
		resp.Topics = append(resp.Topics, kmsg.CreateTopicsResponseTopic{
			Topic: fmt.Sprint(i, long), ErrorCode: kerr.InvalidTopicException.Code, ErrorMessage: &long,
		})
	}
	var clients traffic.ClientList
	answer(&clients, nil, resp)
	errs := clients.Clients()[0].Errors
	if encoded, _ := json.Marshal(errs); len(errs) != 8 || len(encoded) > 8<<10 {
		t.Errorf("%d errors in %d bytes", len(errs), len(encoded))
	}
}

func TestACauseExplainsOnlyItsOwnAnswer(t *testing.T) {
	denied := kerr.GroupAuthorizationFailed.Code
	long := strings.Repeat("g", 10_000)
	var clients traffic.ClientList
	conn := traffic.NewRecorder(&clients, metadata.Empty, "PLAINTEXT").Observe(&protocol.Call{Listener: "PLAINTEXT", Host: netip.IPv6Loopback()})
	for operation, codes := range map[string][]int16{"READ": {denied}, "DESCRIBE": {0, denied}} {
		for i, code := range codes {
			began := conn.Asked(kmsg.Heartbeat, &kmsg.HeartbeatRequest{Group: operation + long})
			if i == 0 {
				conn.Explained(protocol.Cause{Code: denied, Group: operation + long, Denied: operation, Text: "no ACL allows it"})
			}
			conn.Answered(kmsg.Heartbeat, began, &kmsg.HeartbeatResponse{ErrorCode: code}, false)
		}
	}
	var messages []string
	for _, e := range clients.Clients()[0].Errors {
		messages = append(messages, e.Message)
	}
	slices.Sort(messages)
	if want := []string{"", "READ is not authorized: no ACL allows it"}; !slices.Equal(messages, want) {
		t.Errorf("got the messages %q, want %q", messages, want)
	}
}

func TestTheErrorOfEveryAPIIsFound(t *testing.T) {
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		resp := key.Response()
		if resp == nil {
			continue
		}
		want := failEverywhere(reflect.ValueOf(resp).Elem())
		var clients traffic.ClientList
		answer(&clients, key.Request(), resp)
		if got := clients.Clients()[0].Errors; want != (len(got) > 0) {
			t.Errorf("%s: remembered %+v", key.Name(), got)
		}
	}
}

// failEverywhere gives each list one element and each error code a value, and reports whether there is any such code.
func failEverywhere(structure reflect.Value) (failed bool) {
	for declared, field := range structure.Fields() {
		if declared.Name == "ErrorCode" {
			field.SetInt(int64(kerr.InvalidRequest.Code))
			failed = true
		}
		if field.Kind() == reflect.Slice && field.Type().Elem().Kind() == reflect.Struct {
			field.Set(reflect.MakeSlice(field.Type(), 1, 1))
			failed = failEverywhere(field.Index(0)) || failed
		}
	}
	return failed
}

func TestAClientListAddsUpTheRunsOfItsBrokerForTenMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clients traffic.ClientList
		for range 2 {
			answer(&clients, nil, &kmsg.HeartbeatResponse{ErrorCode: kerr.UnknownMemberID.Code})
		}
		time.Sleep(traffic.KeepDeparted)
		if got := clients.Clients(); len(got) != 1 || got[0].Connections != 0 || got[0].Errors[0].Count != 2 {
			t.Errorf("got %+v", got)
		}
		time.Sleep(time.Second)
		if got := clients.Clients(); len(got) != 0 {
			t.Errorf("still listed: %+v", got)
		}
	})
}
