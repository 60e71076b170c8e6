package fleet

import (
	"net/http"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/traffic"
)

func TestTheListOfClientsNamesTheBrokersThatItLacks(t *testing.T) {
	inPlainProcesses(t, func(t *testing.T, _ *cluster, voter, broker, _ *process) {
		const request = "GET /api/v1/clients"
		const whole = `"incomplete":false,"gaps":[]`
		voter.expect(http.StatusOK, request, "", whole)

		for _, kind := range []fault.Kind{fault.Pause, fault.Kill} {
			_, err := broker.Inject(t.Context(), fault.Fault{Kind: kind, Broker: new(int32(2))})
			broker.machine.check(err)
			time.Sleep(time.Minute) // It is fenced by then.
			voter.expect(http.StatusOK, request, "", `"incomplete":true,"gaps":[{"broker":2,"reason":"no_answer"}]`)
		}
		if gaps := broker.Inspect().Clients(t.Context(), "", inspect.Page{}).Gaps; len(gaps) != 1 || gaps[0].Reason != inspect.GapNotAsked {
			t.Errorf("the process of the dead broker has the gaps %+v", gaps)
		}
		broker.machine.check(broker.HealAll(t.Context()))
		voter.expect(http.StatusOK, request, "", whole)

		broker.machine.check(broker.Close())
		broker.start(2, 0, plainBroker(2)...)
		broker.await()
		for _, p := range []*process{voter, broker} {
			p.expect(http.StatusOK, request, "", `"incomplete":true,"gaps":[{"broker":2,"reason":"restarted","since":"`)
		}
		time.Sleep(traffic.KeepDeparted + time.Second)
		voter.expect(http.StatusOK, request, "", whole)
	})
}
