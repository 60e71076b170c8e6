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

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/sim"
)

// errorsOf returns the errors of all clients that a search finds.
func errorsOf(s *sim.Server, search string) (all []string) {
	for _, c := range sim.Get[inspect.ClientList](s.API, "clients?search="+search).Clients {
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

func wantError(s *sim.Server, search string, parts ...string) {
	s.T.Helper()
	got := strings.Join(errorsOf(s, search), "\n")
	for _, part := range parts {
		if !strings.Contains(got, part) {
			s.T.Errorf("the errors of %s lack %q:\n%s", search, part, got)
		}
	}
}

func produceTooMuch(s *sim.Server, options ...kgo.Opt) {
	client := s.Client(append(options, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.DisableIdempotentWrite())...)
	client.ProduceSync(s.T.Context(), &kgo.Record{Value: make([]byte, 2000), Partition: 1})
	time.Sleep(time.Second)
}

func TestAClientsErrorOutlivesItsBroker(t *testing.T) {
	layout := sim.ServerLayout{Brokers: 3, Topics: []string{"t:2:3"}, Settings: []string{"message.max.bytes=1000"}}
	sim.RunServer(t, layout, func(t *testing.T, s *sim.Server) {
		must.NoError(t, s.Fleet.MoveLeader(t.Context(), "t", 1, 2))
		produceTooMuch(s, kgo.ClientID("till"))
		for _, step := range []func(){
			func() { s.InjectInto(2, fault.Pause) },
			func() { s.InjectInto(2, fault.Kill) },
			func() { must.NoError(t, s.Fleet.Restart(t.Context(), 2)) },
			func() { s.InjectInto(2, fault.Stop) },
		} {
			step()
			time.Sleep(30 * time.Second)
			wantError(s, "till+", "Produce MESSAGE_TOO_LARGE t-1: the record batch has 20", "the topic takes 1000")
			s.Want("GET clients", http.StatusOK, `"incomplete":false,"gaps":[]`)
		}
		must.NoError(t, s.Fleet.Reset(t.Context()))
		sim.Equal(t, "the errors after a reset", errorsOf(s, "till"), "[]")
	})
}

func TestAProducerWithoutAcksIsGivenItsCause(t *testing.T) {
	layout := sim.ServerLayout{Brokers: 3, Topics: []string{"t:2:3"}, Settings: []string{"message.max.bytes=1000"}}
	sim.RunServer(t, layout, func(_ *testing.T, s *sim.Server) {
		produceTooMuch(s, kgo.ClientID("till"), kgo.RequiredAcks(kgo.NoAck()))
		wantError(s, "till", "Produce NETWORK_EXCEPTION t: with acks=0", "MESSAGE_TOO_LARGE for partition 1", "the topic takes 1000")
	})
}

func TestHealthyClientsHaveNoErrorsUntilARuleGivesThemOne(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3}, func(t *testing.T, s *sim.Server) {
		producer := s.Client(kgo.AllowAutoTopicCreation(), kgo.TransactionalID("till"))
		for range 3 {
			must.NoError(t, producer.BeginTransaction())
			must.NoError(t, producer.ProduceSync(t.Context(), kgo.StringRecord("a")).FirstErr())
			must.NoError(t, producer.EndTransaction(t.Context(), kgo.TryCommit))
		}
		for range 2 {
			s.Client(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("t"))
			time.Sleep(20 * time.Second)
		}
		sim.Equal(t, "the errors", errorsOf(s, ""), "[]")

		s.Inject(fault.Fault{Kind: fault.Error, API: "Heartbeat", Error: "REBALANCE_IN_PROGRESS", Times: 1})
		time.Sleep(20 * time.Second)
		sim.Equal(t, "the errors", errorsOf(s, ""), "[Heartbeat REBALANCE_IN_PROGRESS billing: Injected by kserve's fault 1.]")
	})
}

func TestAFailedLoginNamesItsUserAndADenialItsResource(t *testing.T) {
	layout := sim.ServerLayout{
		Brokers:  3,
		Settings: []string{"sasl.user.alice=wonderland", "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"},
	}
	sim.RunServer(t, layout, func(t *testing.T, s *sim.Server) {
		s.HTTP.Transport = bearer{s.Fleet.HTTPToken(), s.HTTP.Transport}
		login := func(id, password string) *kgo.Client {
			return s.Client(kgo.ClientID(id), kgo.SASL(plain.Auth{User: "alice", Pass: password}.AsMechanism()))
		}
		if login("guesser", "hunter2").Ping(t.Context()) == nil {
			t.Fatal("a wrong password was taken")
		}
		wantError(s, "guesser", `SASL_AUTHENTICATION_FAILED alice: PLAIN as "alice": wrong password`)
		if _, body := s.Send("GET clients"); strings.Contains(string(body), "hunter2") {
			t.Errorf("the password is shown: %s", body)
		}

		broker := login("alice", "wonderland").SeedBrokers()[0]
		for _, req := range []kmsg.Request{
			&kmsg.HeartbeatRequest{Group: "billing"},
			&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("a")}, {Topic: new("b")}}},
		} {
			_, err := broker.Request(t.Context(), req)
			must.NoError(t, err)
		}
		wantError(s, "User:alice", "GROUP_AUTHORIZATION_FAILED billing: READ is not authorized: no ACL allows it",
			"TOPIC_AUTHORIZATION_FAILED a: DESCRIBE is not", "TOPIC_AUTHORIZATION_FAILED b: DESCRIBE is not")
	})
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
