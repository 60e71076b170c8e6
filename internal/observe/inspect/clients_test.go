package inspect_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/sim"
)

// errorsOf returns the errors of all clients that a search finds.
func (r *rig) errorsOf(search string) (all []string) {
	for _, c := range sim.Get[inspect.ClientList](r.API, "clients?search="+search).Clients {
		for _, e := range c.Errors {
			line := fmt.Sprintf("%s %s %s", e.API, e.Error, e.Topic+e.Group+e.User)
			if e.Partition != nil {
				line += fmt.Sprintf("-%d", *e.Partition)
			}
			all = append(all, line+": "+e.Message)
		}
	}
	return all
}

func (r *rig) wantError(search string, parts ...string) {
	r.t.Helper()
	got := strings.Join(r.errorsOf(search), "\n")
	for _, part := range parts {
		if !strings.Contains(got, part) {
			r.t.Errorf("the errors of %s lack %q:\n%s", search, part, got)
		}
	}
}

func (r *rig) produceTooMuch(options ...kgo.Opt) {
	client := r.client(append(options, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.DisableIdempotentWrite())...)
	client.ProduceSync(r.t.Context(), &kgo.Record{Value: make([]byte, 2000), Partition: 1})
	time.Sleep(time.Second)
}

func TestAClientsErrorOutlivesItsBroker(t *testing.T) {
	run(t, func(r *rig) {
		must.NoError(r.t, r.MoveLeader("t", 1, r.Broker(2)))
		r.produceTooMuch(kgo.ClientID("till"))
		for _, step := range []func() error{r.Broker(2).Pause, r.Broker(2).Kill, r.Broker(2).Restart, r.Broker(2).Stop} {
			must.NoError(r.t, step())
			time.Sleep(30 * time.Second)
			r.wantError("till+", "Produce MESSAGE_TOO_LARGE t-1: the record batch has 20", "the topic takes 1000")
			r.Want("GET clients", http.StatusOK, `"incomplete":false,"gaps":[]`)
		}
		must.NoError(r.t, r.Reset())
		equal(r, "the errors after a reset", r.errorsOf("till"), "[]")
	}, kserve.Topic("t", 2, 3), kserve.Set("message.max.bytes", "1000"))
}

func TestAProducerWithoutAcksIsGivenItsCause(t *testing.T) {
	run(t, func(r *rig) {
		r.produceTooMuch(kgo.ClientID("till"), kgo.RequiredAcks(kgo.NoAck()))
		r.wantError("till", "Produce NETWORK_EXCEPTION t: with acks=0", "MESSAGE_TOO_LARGE for partition 1", "the topic takes 1000")
	}, kserve.Topic("t", 2, 3), kserve.Set("message.max.bytes", "1000"))
}

func TestHealthyClientsHaveNoErrorsUntilARuleGivesThemOne(t *testing.T) {
	run(t, func(r *rig) {
		producer := r.client(kgo.AllowAutoTopicCreation(), kgo.TransactionalID("till"))
		for range 3 {
			must.NoError(r.t, producer.BeginTransaction())
			must.NoError(r.t, producer.ProduceSync(r.t.Context(), kgo.StringRecord("a")).FirstErr())
			must.NoError(r.t, producer.EndTransaction(r.t.Context(), kgo.TryCommit))
		}
		for range 2 {
			r.client(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("t"))
			time.Sleep(20 * time.Second)
		}
		equal(r, "the errors", r.errorsOf(""), "[]")

		_, err := r.Inject(kserve.Rule{API: "Heartbeat", Error: "REBALANCE_IN_PROGRESS", Times: 1})
		must.NoError(r.t, err)
		time.Sleep(20 * time.Second)
		equal(r, "the errors", r.errorsOf(""), "[Heartbeat REBALANCE_IN_PROGRESS billing: Injected by kserve's fault 1.]")
	})
}

func TestAFailedLoginNamesItsUserAndADenialItsResource(t *testing.T) {
	run(t, func(r *rig) {
		r.HTTP.Transport = bearer{r.HTTPToken(), r.HTTP.Transport}
		login := func(id, password string) *kgo.Client {
			return r.client(kgo.ClientID(id), kgo.SASL(plain.Auth{User: "alice", Pass: password}.AsMechanism()))
		}
		if login("guesser", "hunter2").Ping(r.t.Context()) == nil {
			r.t.Fatal("a wrong password was taken")
		}
		r.wantError("guesser", `SASL_AUTHENTICATION_FAILED alice: PLAIN as "alice": wrong password`)
		if _, body := r.Send("GET clients"); strings.Contains(string(body), "hunter2") {
			r.t.Errorf("the password is shown: %s", body)
		}

		broker := login("alice", "wonderland").SeedBrokers()[0]
		for _, req := range []kmsg.Request{
			&kmsg.HeartbeatRequest{Group: "billing"},
			&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("a")}, {Topic: new("b")}}},
		} {
			_, err := broker.Request(r.t.Context(), req)
			must.NoError(r.t, err)
		}
		r.wantError("User:alice", "GROUP_AUTHORIZATION_FAILED billing: READ is not authorized: no ACL allows it",
			"TOPIC_AUTHORIZATION_FAILED a: DESCRIBE is not", "TOPIC_AUTHORIZATION_FAILED b: DESCRIBE is not")
	}, kserve.User("alice", "wonderland"), kserve.Set("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"))
}

// bearer adds a token to each request.
type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+b.token)
	return b.next.RoundTrip(req)
}
