package fleet

import (
	"bufio"
	"io"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/web"
)

func TestTheVerdictOfAnImage(t *testing.T) {
	const local, voter, broker = 1, 9, 2
	said := func(byVoter, byBroker metadata.Security) []metadata.Record {
		return []metadata.Record{
			&metadata.FormatSet{Format: metadata.Format2}, &metadata.Broker{ID: broker},
			&metadata.SecuritySet{Nodes: []metadata.NodeSecurity{
				{Node: local, Security: metadata.Secured}, {Node: broker, Security: byBroker}, {Node: voter, Security: byVoter},
			}},
		}
	}
	plain := said(metadata.Unsecured, metadata.Unsecured)
	for name, tc := range map[string]struct {
		records []metadata.Record
		want    web.Access
		reason  string
	}{
		"secured only in an earlier run": {plain, web.Open, ""},
		"a secured voter":                {said(metadata.Secured, metadata.Unsecured), web.Closed, securedReason},
		"a secured broker":               {said(metadata.Unstated, metadata.Secured), web.Closed, securedReason},
		"which has been removed":         {append(said(metadata.Unsecured, metadata.Secured), &metadata.BrokerRemoved{ID: broker}), web.Open, ""},
		"a voter that has not said":      {said(metadata.Unstated, metadata.Unsecured), web.Unknown, "node 9 has yet to say"},
		"a broker that has not said":     {said(metadata.Unsecured, metadata.Unstated), web.Unknown, "node 2 has yet to say"},
		"format 1":                       {[]metadata.Record{&metadata.Broker{ID: broker}}, web.Unknown, "release"},
		"no metadata":                    {nil, web.Unknown, "no metadata"},
	} {
		d := metadata.Empty().Edit()
		for _, r := range tc.records {
			d.Index++
			if err := d.Apply(r); err != nil {
				t.Fatal(err)
			}
		}
		got := verdictOf(&d.Image, []ids.Node{local}, []ids.Node{local, voter})
		if got.Access != tc.want || !strings.Contains(got.Reason, tc.reason) {
			t.Errorf("%s: got %+v, want %d for %q", name, got, tc.want, tc.reason)
		}
	}
}

// inPlainProcesses runs a story on the cluster of [inOwnProcesses], without security.
func inPlainProcesses(t *testing.T, story func(t *testing.T, c *cluster, voter, broker, controller *process)) {
	synctest.Test(t, func(t *testing.T) {
		c := inOwnProcesses(newSite(t), protection{protocol: "PLAINTEXT"})
		c.createTopic()
		story(t, c, c.processes[0], c.processes[1], c.processes[2])
	})
}

func plainBroker(id int) []string {
	return slices.Concat(scatteredQuorum, brokerSettings(id, "PLAINTEXT", "PLAINTEXT"))
}

func securedBroker(id int) []string {
	return slices.Concat(scatteredQuorum, brokerSettings(id, "SASL_PLAINTEXT", "PLAINTEXT"), []string{"sasl.user.alice=secret"})
}

func TestTheAPIFollowsABrokersRestarts(t *testing.T) {
	inPlainProcesses(t, func(_ *testing.T, _ *cluster, _, broker, controller *process) {
		broker.machine.check(broker.Close())
		controller.expectOpen()
		broker.start(2, 0, securedBroker(2)...)
		broker.await()
		controller.expectClosed(securedReason)
		broker.machine.check(broker.Close())
		controller.expectClosed(securedReason)
		broker.start(2, 0, plainBroker(2)...)
		broker.await().expectOpen()
		controller.expectOpen()
	})
}

func TestAProcessThatCannotTellNeedsAToken(t *testing.T) {
	inPlainProcesses(t, func(_ *testing.T, _ *cluster, voter, broker, controller *process) {
		voter.machine.check(voter.Close())
		broker.expectClosed("the metadata quorum does not answer")
		controller.expectClosed("the metadata quorum does not answer")

		broker.machine.check(broker.Close())
		broker.start(2, 0, plainBroker(2)...)
		for _, request := range everyRoute() {
			if request != "GET /metrics" {
				broker.expect(http.StatusServiceUnavailable, request, "", "cannot tell whether the cluster is secured", "-token")
			}
		}
		broker.expect(http.StatusServiceUnavailable, "GET /metrics", "", "try again once kserve is ready")
		broker.expect(http.StatusServiceUnavailable, "GET /readyz", "", "the metadata quorum has no leader")

		voter.start(1, 0, plainBroker(1)...)
		broker.await().expectOpen()
		controller.expectOpen()
	})
}

func TestMetricsOfASecuredClusterStayClosedWithoutAQuorum(t *testing.T) {
	inPlainProcesses(t, func(_ *testing.T, c *cluster, voter, broker, controller *process) {
		c.start(3, 0, securedBroker(3)...).await()
		synctest.Wait()
		voter.machine.check(voter.Close())
		controller.machine.check(controller.Close())
		broker.expectClosed(securedReason)

		broker.machine.check(broker.Close())
		broker.start(2, 0, plainBroker(2)...)
		synctest.Wait()
		broker.expect(http.StatusUnauthorized, "GET /metrics", "", securedReason)
	})
}

func TestWhoeverInjectedAFaultCanHealIt(t *testing.T) {
	for _, fault := range []string{`{"kind":"kill","broker":2}`, `{"kind":"pause","broker":2}`} {
		inPlainProcesses(t, func(_ *testing.T, _ *cluster, _, broker, _ *process) {
			broker.expect(http.StatusCreated, "POST /api/v1/faults "+fault, "")
			broker.expect(http.StatusUnauthorized, "GET /api/v1/topics", "", "its node is not running")
			broker.expect(http.StatusOK, "GET /api/v1/identity", "")
			broker.expect(http.StatusOK, "GET /api/v1/faults", "")
			broker.expect(http.StatusNoContent, "DELETE /api/v1/faults", "")
			broker.expectOpen()

			broker.expect(http.StatusCreated, "POST /api/v1/faults "+fault, broker.HTTPToken())
			broker.expectClosed("its node is not running")
		})
	}
}

func TestAFaultOpensNothingOnceTheClusterIsSecured(t *testing.T) {
	inPlainProcesses(t, func(_ *testing.T, c *cluster, _, broker, _ *process) {
		broker.expect(http.StatusCreated, `POST /api/v1/faults {"kind":"hold","broker":2}`, "")
		c.start(3, 0, securedBroker(3)...).await()
		synctest.Wait()
		broker.expectClosed(securedReason)
	})
}

func TestASoleVoterNeedsNoQuorumToTell(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newSite(t).start(1, 0, "controller.quorum.voters=1@127.0.0.1:9201").await()
		p.expect(http.StatusCreated, `POST /api/v1/faults {"kind":"kill","broker":1}`, "")
		p.expectOpen()
	})
}

func TestStreamsEndWhenTheClusterIsSecured(t *testing.T) {
	inPlainProcesses(t, func(t *testing.T, c *cluster, voter, _, controller *process) {
		const trace = "GET /api/v1/trace?api=Fetch"
		busy, idle, allowed := voter.open(trace, ""), controller.open(trace, ""), voter.open(trace, voter.HTTPToken())
		defer busy.Body.Close()
		defer idle.Body.Close()
		defer allowed.Body.Close()
		time.Sleep(time.Minute + time.Millisecond) // just after a recheck
		c.fetches(visitor{}, voter.Addrs()[0], -1)
		tailed := make(chan struct{})
		go func() {
			defer close(tailed)
			controller.expect(http.StatusUnauthorized, "GET /api/v1/topics/"+privateTopic+"/records?wait=true", "", securedReason)
		}()
		synctest.Wait()

		c.start(3, 0, securedBroker(3)...).await()
		synctest.Wait()
		c.fetches(visitor{}, voter.Addrs()[0], -1)
		voter.expect(http.StatusCreated, "POST /api/v1/topics/"+privateTopic+`/records {"value":"salary"}`, voter.HTTPToken())
		<-tailed
		for stream, want := range map[*http.Response]int{busy: 1, idle: 0} {
			late := time.AfterFunc(2*time.Second, func() { stream.Body.Close() })
			events, err := io.ReadAll(stream.Body)
			late.Stop()
			if got := strings.Count(string(events), "\n"); got != want || err != nil {
				t.Errorf("a stranger's trace has %d events and ends with %v, want the %d from before", got, err, want)
			}
		}
		events := bufio.NewScanner(allowed.Body)
		for range 2 {
			if !events.Scan() {
				t.Errorf("the trace that has a token has ended: %v", events.Err())
			}
		}
	})
}

func TestAProbeOfASecuredClusterIsNotToldWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newSite(t).start(1, 0, "sasl.user.alice=secret").await()
		p.expect(http.StatusCreated, `POST /api/v1/faults {"kind":"kill","broker":1}`, p.HTTPToken())
		p.expect(http.StatusServiceUnavailable, "GET /readyz", "", web.Unexplained+"\n")
		for _, file := range []string{web.TokenFile, web.MetricsTokenFile} {
			p.expect(http.StatusServiceUnavailable, "GET /readyz", p.machine.token(file), "killed by fault 1")
		}
	})
}

func TestATokenThatCannotBeWrittenLeavesTheAPIClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := inOneProcess(newSite(t), protection{protocol: "PLAINTEXT"}, 1)
		p, client := c.processes[0], c.client(visitor{}, c.listeners()[0])
		defer client.Close()
		p.machine.disk.Intercept(func(op vfs.Op, name string) error {
			if op == vfs.OpCreate && strings.Contains(name, "-token") {
				return syscall.ENOSPC
			}
			return nil
		})
		storeUser(t, kadm.NewClient(client))
		for _, token := range []string{"", " ", "guess"} {
			p.expect(http.StatusUnauthorized, "GET /api/v1/export", token)
		}
		if got := strings.Count(p.machine.logged(), "there is no HTTP token"); got != 1 {
			t.Errorf("warned %d times:\n%s", got, p.machine.logged())
		}
		p.machine.disk.Intercept(nil)
		p.expectClosed("credentials")
	})
}
