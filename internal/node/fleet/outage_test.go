package fleet

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/internal/web/api"
)

const nodeDown = "this node is down and cannot see the others"

func TestAProcessWhoseNodeIsDownSaysSoAndBlamesNobody(t *testing.T) {
	for _, kind := range []string{"stop", "kill", "pause"} {
		inPlainProcesses(t, func(_ *testing.T, _ *cluster, _, broker, _ *process) {
			broker.expect(http.StatusCreated, `POST /api/v1/faults {"broker":2,"kind":"`+kind+`"}`, "")
			for _, route := range []string{"cluster", "brokers", "topics", "groups"} {
				broker.expect(http.StatusServiceUnavailable, "GET /api/v1/"+route, broker.HTTPToken(), nodeDown, `"node_down":true`)
				broker.expect(http.StatusUnauthorized, "GET /api/v1/"+route, "", `"message":"`+nodeDown, `"node_down":true`)
			}
			broker.expect(http.StatusOK, "GET /api/v1/clients", broker.HTTPToken(), `"gaps":[{"broker":1,"reason":"not_asked"}]`)
			broker.expect(http.StatusNoContent, "DELETE /api/v1/faults", "")
			broker.expect(http.StatusOK, "GET /api/v1/cluster", "", `"cut_off":false`)
		})
	}
}

func TestANodeThatSeesNoOtherMarksItsAnswers(t *testing.T) {
	inPlainProcesses(t, func(t *testing.T, _ *cluster, voter, broker, controller *process) {
		voter.machine.check(voter.Close())
		controller.machine.check(controller.Close())
		time.Sleep(time.Second)
		broker.expect(http.StatusOK, "GET /api/v1/cluster", broker.HTTPToken(),
			`"cut_off":true`, `"problems":[{"severity":"error","text":"This node cannot see the others`, `"offline":null`)
		resp := broker.open("GET /api/v1/topics", broker.HTTPToken())
		defer resp.Body.Close()
		if got := resp.Header.Get(api.OutOfTouchHeader); !strings.Contains(got, "cannot see the others") {
			t.Errorf("the header is %q", got)
		}
	})
}

func TestTheOverviewHasTheFaultsOfOtherProcesses(t *testing.T) {
	inPlainProcesses(t, func(_ *testing.T, _ *cluster, _, broker, controller *process) {
		broker.expect(http.StatusCreated, `POST /api/v1/faults {"kind":"delay","delay":"2s"}`, "")
		controller.expect(http.StatusOK, "GET /api/v1/cluster", "",
			`"healthy":false`, `"local":false,"text":"All requests to broker 2 are delayed by 2s."}],"faults_incomplete":false`)
		broker.expect(http.StatusCreated, `POST /api/v1/faults {"kind":"kill","broker":2}`, "")
		controller.expect(http.StatusOK, "GET /api/v1/cluster", "", `"faults":[],"faults_incomplete":true`)
	})
}
