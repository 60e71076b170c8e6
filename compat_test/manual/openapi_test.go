package manual_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/manual"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const apiToken = "open-sesame"

// describedAPI calls a server, and holds each exchange against the OpenAPI file.
type describedAPI struct {
	t      *testing.T
	addr   string
	file   *openapi3.T
	router routers.Router
	seen   map[string]bool // operation id and status
}

// send takes a request as "METHOD PATH [BODY]", and headers as "Name: value".
func (a *describedAPI) send(request string, headers ...string) (*http.Response, error) {
	method, rest, _ := strings.Cut(request, " ")
	path, body, _ := strings.Cut(rest, " ")
	req, err := http.NewRequestWithContext(rig.Context(a.t), method, "http://"+a.addr+path, strings.NewReader(body))
	must.NoError(a.t, err)
	req.Close = true
	for _, header := range append([]string{"Authorization: Bearer " + apiToken, "Content-Type: application/json"}, headers...) {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	resp, err := http.DefaultClient.Do(req)
	if err == nil {
		a.t.Cleanup(func() { resp.Body.Close() })
		resp.Request.Body = io.NopCloser(strings.NewReader(body))
	}
	return resp, err
}

// expect returns the rest of the body, which is all of it for a trace.
func (a *describedAPI) expect(status int, request string, headers ...string) io.Reader {
	a.t.Helper()
	resp, err := a.send(request, headers...) //nolint:bodyclose // closed with the test
	must.NoError(a.t, err)
	if resp.StatusCode != status {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, 200))
		a.t.Fatalf("%.80s: got %d %s, want %d", request, resp.StatusCode, body, status)
	}
	route, parameters, err := a.router.FindRoute(resp.Request)
	must.NoError(a.t, err)
	a.seen[fmt.Sprint(route.Operation.OperationID, " ", status)] = true
	described := route.Operation.Responses.Status(status)
	if described == nil {
		a.t.Fatalf("%.80s: status %d is not described", request, status)
	}
	options := &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}
	options.ExcludeResponseBody = described.Value.Content[resp.Header.Get("Content-Type")] != nil && resp.Header.Get("Content-Type") == "application/jsonl"
	asked := &openapi3filter.RequestValidationInput{Request: resp.Request, PathParams: parameters, Route: route, Options: options}
	if status < http.StatusBadRequest {
		must.NoError(a.t, openapi3filter.ValidateRequest(a.t.Context(), asked))
	}
	answered := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: asked, Status: status, Header: resp.Header, Body: resp.Body, Options: options,
	}
	must.NoError(a.t, openapi3filter.ValidateResponse(a.t.Context(), answered))
	return answered.Body // which holds a copy, if the validation has read it
}

// onEveryRoute makes a request of each operation that describes the status.
func (a *describedAPI) onEveryRoute(status int, suffix string, headers ...string) {
	a.t.Helper()
	for path, item := range a.file.Paths.Map() {
		for method, operation := range item.Operations() {
			if operation.Responses.Status(status) != nil {
				a.expect(status, method+" "+strings.NewReplacer("{id}", "1", "{topic}", "orders", "{partition}", "0", "{offset}", "0", "{index}", "0", "{instance}", "none").Replace(path)+suffix, headers...)
			}
		}
	}
}

func TestRealExchangesConformToTheOpenAPIFile(t *testing.T) {
	t.Parallel()
	shell := manual.NewShell(t)
	shell.Serve("kserve --brokers 3 --topic orders:1:3 --http-token " + apiToken)
	a := &describedAPI{t: t, addr: shell.Localize("127.0.0.1:9080"), seen: map[string]bool{}}
	resp, err := a.send("GET /api/v1/openapi.json") //nolint:bodyclose // closed with the test
	must.NoError(t, err)
	a.file, err = openapi3.NewLoader().LoadFromIoReader(resp.Body)
	must.NoError(t, err)
	a.router, err = legacy.NewRouter(a.file) // which validates the file
	must.NoError(t, err)

	a.onEveryRoute(http.StatusBadRequest, "?unknown=1")
	a.onEveryRoute(http.StatusUnauthorized, "", "Authorization: Bearer wrong")
	a.onEveryRoute(http.StatusForbidden, "", "Origin: http://other.test")
	a.onEveryRoute(http.StatusRequestEntityTooLarge, " {}"+strings.Repeat(" ", 1<<20))
	a.traces(shell)
	const inject, leader = "POST /api/v1/faults ", "POST /api/v1/topics/orders/partitions/"
	a.inspects(shell)
	a.pushedMetrics(shell)
	for _, step := range []exchange{
		{200, "GET /healthz"},
		{200, "GET /readyz"},
		{200, "GET /metrics"},
		{200, "GET /api/v1/openapi.json"},
		{201, inject + `{"kind":"delay","delay":"1s","api":"Fetch","topic":"orders","client_id":"a","broker":1,"after":true,"times":2}`},
		{204, leader + `0/leader {"broker":2}`},
		{404, leader + `1/leader {"broker":2}`},
		{201, inject + `{"kind":"stop","broker":3}`},
		{409, leader + `0/leader {"broker":3}`},
		{204, `PATCH /api/v1/topics/orders/configs {"set":{"min.insync.replicas":"3"}}`},
		{409, `POST /api/v1/topics/orders/records {"value":"a"}`},
		{409, inject + `{"kind":"pause","broker":3}`},
		{404, inject + `{"kind":"kill","broker":9}`},
		{204, "POST /api/v1/brokers/3/restart"},
		{404, "POST /api/v1/brokers/9/restart"},
		{201, inject + `{"kind":"cut","broker":1,"from":[3]}`},
		{200, "GET /api/v1/faults"},
		{200, "GET /api/v1/actions"},
		{204, "DELETE /api/v1/faults/1"},
		{404, "DELETE /api/v1/faults/1"},
		{204, "DELETE /api/v1/faults"},
		{404, `PUT /api/v1/advertised {"listener":"NONE","addresses":[]}`},
		{204, `PUT /api/v1/advertised {"addresses":[]}`},
		{204, "POST /api/v1/reset"},
	} {
		a.expect(step.status, step.request)
	}
	a.oneNodeOfSeveral()

	for _, item := range a.file.Paths.Map() {
		for _, operation := range item.Operations() {
			for status := range operation.Responses.Map() {
				if outcome := operation.OperationID + " " + status; status != "default" && !a.seen[outcome] {
					t.Errorf("%s is described, but was never seen", outcome)
				}
			}
		}
	}
}

// An exchange is a request, as send takes it, and the status that it must get.
type exchange struct {
	status  int
	request string
}

// inspects goes through the routes that the console shows the cluster with.
func (a *describedAPI) inspects(shell *manual.Shell) {
	const v1, reset = " /api/v1/", `POST /api/v1/group/reset {"to":"earliest","name":`
	shell.Run("kserve consume orders --group readers --from-beginning --max-messages 1")
	member, err := kgo.NewClient(kgo.SeedBrokers(shell.Localize("127.0.0.1:9092")), kgo.ConsumerGroup("busy"), kgo.ConsumeTopics("orders"))
	must.NoError(a.t, err)
	defer member.Close()
	must.NoError(a.t, member.PollFetches(rig.Context(a.t)).Err())
	for _, step := range []exchange{
		{201, "POST" + v1 + `topics {"name":"new","partitions":2,"replication_factor":1,"configs":{"retention.ms":"-1"}}`},
		{409, "POST" + v1 + `topics {"name":"new"}`},
		{200, "POST" + v1 + `topics/new/partitions {"partitions":3}`},
		{404, "POST" + v1 + `topics/none/partitions {"partitions":3}`},
		{409, "POST" + v1 + `topics/__consumer_offsets/partitions {"partitions":60}`},
		{201, "POST" + v1 + `topics/new/records {"partition":0,"key":"00","value":"ff","encoding":"hex","headers":[{"key":"a","value":"62"}]}`},
		{200, "GET" + v1 + "cluster"},
		{200, "GET" + v1 + "identity"},
		{200, "GET" + v1 + "brokers"},
		{200, "GET" + v1 + "topics?internal=true"},
		{200, "GET" + v1 + "groups"},
		{200, "GET" + v1 + "group?name=readers"},
		{404, "GET" + v1 + "group?name=none"},
		{200, reset + `"readers"}`},
		{404, reset + `"readers","topic":"none"}`},
		{409, reset + `"busy"}`},
		{409, "DELETE" + v1 + "group?name=busy"},
		{204, "DELETE" + v1 + "group?name=readers"},
		{404, "DELETE" + v1 + "group?name=readers"},
		{200, "GET" + v1 + "clients"},
		{200, "GET" + v1 + "events"},
		{200, "GET" + v1 + "delegation-tokens"},
		{200, "GET" + v1 + "export"},
		{400, "GET" + v1 + "export?index=1"},
		{204, "PUT" + v1 + `export/hold {"ms":0}`},
		{400, "PUT" + v1 + `export/hold {"ms":5001}`},
		{409, "DELETE" + v1 + "topics/__consumer_offsets"},
	} {
		a.expect(step.status, step.request)
	}
	for _, step := range []exchange{
		{200, "GET" + v1 + "topics/%s"},
		{200, "GET" + v1 + "topics/%s/partitions"},
		{200, "GET" + v1 + "topics/%s/configs"},
		{204, "PATCH" + v1 + `topics/%s/configs {"set":{"retention.bytes":"1000"},"delete":["retention.ms"]}`},
		{201, "POST" + v1 + `topics/%s/records {"key":"a"}`},
		{200, "GET" + v1 + "topics/%s/records?from=earliest"},
		{200, "GET" + v1 + "topics/%s/records?offset=0&key=a&skip=true"},
		{200, "GET" + v1 + "topics/%s/outcomes?records=0:0"},
		{200, "GET" + v1 + "topics/%s/partitions/0/records/0"},
		{200, "GET" + v1 + "topics/%s/partitions/0/records/0/value"},
		{200, "GET" + v1 + "topics/%s/partitions/0/records/0/key"},
		{200, "GET" + v1 + "topics/%s/partitions/0/records/0/headers/0"},
		{204, "DELETE" + v1 + "topics/%s"},
	} {
		a.expect(step.status, fmt.Sprintf(step.request, "new"))
		a.expect(http.StatusNotFound, fmt.Sprintf(step.request, "none"))
	}
}

// pushedMetrics checks the routes of a client that pushes its metrics.
func (a *describedAPI) pushedMetrics(shell *manual.Shell) {
	shell.Run("kserve tool kafka-configs --bootstrap-server 127.0.0.1:9092 --alter --client-metrics all " +
		"--add-config metrics=org.apache.kafka.,interval.ms=100")
	client, err := kgo.NewClient(kgo.SeedBrokers(shell.Localize("127.0.0.1:9092")), kgo.Rack("east"))
	must.NoError(a.t, err)
	defer client.Close()
	must.NoError(a.t, client.ProduceSync(rig.Context(a.t), &kgo.Record{Topic: "orders"}).FirstErr())
	var list struct{ Instances []struct{ Instance string } }
	clustertest.Eventually(a.t, func() error {
		must.NoError(a.t, json.NewDecoder(a.expect(http.StatusOK, "GET /api/v1/telemetry")).Decode(&list))
		if len(list.Instances) == 0 {
			return errors.New("no client has pushed its metrics")
		}
		return nil
	})
	a.expect(http.StatusOK, "GET /api/v1/telemetry/"+list.Instances[0].Instance)
	a.expect(http.StatusNotFound, "GET /api/v1/telemetry/none")
	shell.Run("kserve tool kafka-configs --bootstrap-server 127.0.0.1:9092 --alter --client-metrics all --delete-config metrics,interval.ms")
}

// traces checks the events of a produce that meets an error and then succeeds, and the limit of traces.
func (a *describedAPI) traces(shell *manual.Shell) {
	a.expect(http.StatusCreated, `POST /api/v1/faults {"kind":"error","error":"NOT_LEADER_OR_FOLLOWER","api":"Heartbeat"}`)
	a.expect(http.StatusCreated, `POST /api/v1/faults {"kind":"error","error":"NOT_ENOUGH_REPLICAS","api":"Produce","times":1}`)
	lines := bufio.NewScanner(a.expect(http.StatusOK, "GET /api/v1/trace?api=Produce&topic=orders&internal=false"))
	var polled struct{ ID string }
	must.NoError(a.t, json.NewDecoder(a.expect(http.StatusCreated, "POST /api/v1/traces?api=Produce")).Decode(&polled))
	shell.Run("echo hello | kserve produce orders")
	for _, want := range []string{`"errors":\["NOT_ENOUGH_REPLICAS"],"fault":2`, `"topics":\["orders"],"request":`} {
		var event map[string]any
		lines.Scan()
		must.NoError(a.t, json.Unmarshal(lines.Bytes(), &event))
		must.NoError(a.t, a.file.Components.Schemas["Event"].Value.VisitJSON(event))
		manual.WantPrinted(a.t, lines.Text(), want)
	}
	events, err := io.ReadAll(a.expect(http.StatusOK, "GET /api/v1/traces/"+polled.ID))
	must.NoError(a.t, err)
	manual.WantPrinted(a.t, string(events), `"errors":\["NOT_ENOUGH_REPLICAS"]`)
	a.expect(http.StatusNoContent, "DELETE /api/v1/traces/"+polled.ID)
	a.expect(http.StatusNotFound, "GET /api/v1/traces/"+polled.ID)
	for range 15 {
		a.expect(http.StatusOK, "GET /api/v1/trace?client_id=nobody")
	}
	a.expect(http.StatusConflict, "GET /api/v1/trace")
	a.expect(http.StatusConflict, "POST /api/v1/traces")
}

// oneNodeOfSeveral checks a process that waits for its peer, and then cannot reset it.
func (a *describedAPI) oneNodeOfSeveral() {
	c, err := kserve.Prepare(kserve.Options{Brokers: 1, Layout: kserve.OwnController})
	must.NoError(a.t, err)
	a.t.Cleanup(func() { must.NoError(a.t, c.Close()) })
	addrs, err := c.ReservePorts(1)
	must.NoError(a.t, err)
	broker, controller := c.Node(1), c.Node(2)
	a.addr, broker.Command[slices.Index(broker.Command, "--http")+1] = addrs[0], addrs[0]
	must.NoError(a.t, broker.Start())
	clustertest.Eventually(a.t, func() error {
		_, err := a.send("GET /healthz") //nolint:bodyclose // closed with the test
		return err
	})
	a.expect(http.StatusServiceUnavailable, "GET /readyz")
	a.onEveryRoute(http.StatusServiceUnavailable, "")
	must.NoError(a.t, controller.Start())
	must.NoError(a.t, broker.AwaitReadyLine(rig.Context(a.t)))
	a.expect(http.StatusConflict, "POST /api/v1/reset")
}
