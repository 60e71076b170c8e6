package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/compat_test/internal/raw"
)

// A Session is one run of a scenario, for one goroutine.
type Session struct {
	*names
	ctx      context.Context
	target   *Target
	scenario *Scenario
	version  int16

	conns   map[string]*raw.Conn
	pending map[string][]asked // by connection: sent with >>, and not yet answered
	retries int
	topics  []string // to delete at the end

	// Last is the latest response that was compared, or nil if there was none, and LastRequest its request.
	Last        kmsg.Response
	LastRequest kmsg.Request
}

// maxRetries bounds the requests that one run sends again.
const maxRetries = 100

type asked struct {
	text string
	req  kmsg.Request
}

func (t *Target) newSession(ctx context.Context, s *Scenario, version int16) *Session {
	return &Session{
		names: newNames(t.self), ctx: ctx, target: t, scenario: s, version: version,
		conns: map[string]*raw.Conn{}, pending: map[string][]asked{},
	}
}

var coordinated = regexp.MustCompile(`\$[gx]\w*`)

// Begin starts a run. Among several brokers it picks names for which this one is the coordinator.
func (t *Target) Begin(ctx context.Context, scenario *Scenario, version int16) *Session {
	s := t.newSession(ctx, scenario, version)
	var keys []string
	for _, step := range scenario.Steps {
		keys = append(keys, coordinated.FindAllString(step.Text, -1)...)
	}
	slices.Sort(keys)
	elsewhere := func(key string) bool {
		id, err := s.awaitCoordinator(key)
		return err == nil && id != t.self
	}
	const mostTries = 2000
	for tries := 0; len(t.brokers) > 1 && tries < mostTries && slices.ContainsFunc(slices.Compact(slices.Clone(keys)), elsewhere); tries++ {
		s.names = newNames(t.self)
	}
	return s
}

// Close deletes the run's topics. Its groups and transactional ids are left to expire.
func (s *Session) Close() {
	s.hangUp()
	if len(s.topics) > 0 {
		_, _ = s.must("DeleteTopics@3 TimeoutMillis=30000 TopicNames=[" + strings.Join(s.topics, " ") + "]") // some are gone already
		s.hangUp()
	}
}

// Do carries out one step. It returns the answer if the step is one whose answer is compared.
func (s *Session) Do(step string) (answer string, err error) {
	verb, rest, _ := strings.Cut(step, " ")
	first, others, _ := strings.Cut(rest, " ")
	switch verb {
	case "scenario", "needs", "each":
		return "", nil
	case "topic":
		return "", s.createTopic(rest)
	case "produce":
		partition, records, _ := strings.Cut(others, " ")
		return "", s.given(fmt.Sprintf("Produce@9 Acks=-1 TimeoutMillis=10000 Topics=[{Topic=%s Partitions=[{Partition=%s Records=batch(%s)}]}]", first, partition, records))
	case "given":
		return "", s.given(rest)
	case "await":
		return "", s.await(rest)
	case "login":
		if _, err = s.mustOn(first, "SASLHandshake Mechanism=PLAIN"); err == nil {
			_, err = s.mustOn(first, fmt.Sprintf(`SASLAuthenticate SASLAuthBytes="\x00%s\x00pw"`, others))
		}
		return "", err
	case "sleep":
		d, err := time.ParseDuration(rest)
		time.Sleep(d)
		return "", err
	case "receive":
		return s.answer(rest)
	}
	conn := strings.TrimRight(verb, ">")
	if conn == verb {
		return "", fmt.Errorf("there is no step %q", verb)
	}
	req, err := s.request(rest)
	if err == nil {
		err = s.send(conn, req)
	}
	if produce, ok := req.(*kmsg.ProduceRequest); err != nil || ok && produce.Acks == 0 {
		return "", err
	}
	s.pending[conn] = append(s.pending[conn], asked{rest, req})
	if strings.HasSuffix(verb, ">>") {
		return "", nil
	}
	// Kafka says this now and then, as when it fetches more producer ids. It asks only for patience.
	const loading = "COORDINATOR_LOAD_IN_PROGRESS"
	answer, err = s.answer(conn)
	if err == nil && strings.Contains(answer, loading) && s.retries < maxRetries {
		s.retries++
		time.Sleep(50 * time.Millisecond)
		return s.Do(step)
	}
	return answer, err
}

// answer reads the answer to a connection's oldest request.
func (s *Session) answer(conn string) (string, error) {
	if len(s.pending[conn]) == 0 {
		return "", fmt.Errorf("the connection %q awaits no answer", conn)
	}
	a := s.pending[conn][0]
	resp, err := s.receive(conn, a.req)
	s.pending[conn], s.Last, s.LastRequest = s.pending[conn][1:], resp, a.req
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "silence", s.ctx.Err()
	case errors.Is(err, raw.ErrUnreadable):
		return "unreadable", nil
	case err != nil:
		return "closed", nil
	}
	return s.render(a.text, resp), s.finish(a.req, resp)
}

func (s *Session) render(request string, resp kmsg.Response) string {
	return renderer{s.names, request, slices.Contains(s.scenario.Needs, "three-brokers")}.response(resp)
}

// finish waits for what Kafka does after it has answered, so that the next step finds it done.
func (s *Session) finish(req kmsg.Request, resp kmsg.Response) error {
	switch req := req.(type) {
	case *kmsg.CreateTopicsRequest:
		return s.adopt(resp.(*kmsg.CreateTopicsResponse))
	case *kmsg.DeleteTopicsRequest, *kmsg.CreatePartitionsRequest, *kmsg.AlterConfigsRequest, *kmsg.IncrementalAlterConfigsRequest,
		*kmsg.AlterPartitionAssignmentsRequest, *kmsg.ElectLeadersRequest, *kmsg.UpdateFeaturesRequest, *kmsg.CreateACLsRequest,
		*kmsg.DeleteACLsRequest, *kmsg.AlterClientQuotasRequest, *kmsg.AlterUserSCRAMCredentialsRequest,
		*kmsg.CreateDelegationTokenRequest, *kmsg.RenewDelegationTokenRequest, *kmsg.ExpireDelegationTokenRequest:
		return s.settle()
	case *kmsg.EndTxnRequest:
		return s.awaitMarkers(req.TransactionalID)
	case *kmsg.InitProducerIDRequest:
		if req.TransactionalID != nil {
			return s.awaitMarkers(*req.TransactionalID)
		}
	}
	return nil
}

// adopt learns the ids of new topics, and notes them for deletion.
func (s *Session) adopt(resp *kmsg.CreateTopicsResponse) error {
	if err := s.settle(); err != nil {
		return err
	}
	for _, t := range resp.Topics {
		if t.ErrorCode != 0 || !strings.HasPrefix(t.Topic, s.prefix) {
			continue
		}
		if described, err := s.must("Metadata Topics=[{Topic=" + t.Topic + "}]"); err == nil { // unless it was only validated
			s.learnTopic(t.Topic, described.(*kmsg.MetadataResponse).Topics[0].TopicID)
			s.topics = append(slices.DeleteFunc(s.topics, func(name string) bool { return name == t.Topic }), t.Topic)
		}
	}
	return nil
}

// ErrHangingTransaction reports a broker that has decided a transaction and does not finish it.
var ErrHangingTransaction = errors.New("the transaction's markers are still being written")

func (s *Session) awaitMarkers(id string) error {
	return s.poll(func() error {
		resp, err := s.must(fmt.Sprintf("DescribeTransactions TransactionalIDs=[%q]", id))
		if err == nil && strings.HasPrefix(resp.(*kmsg.DescribeTransactionsResponse).TransactionStates[0].State, "Prepare") {
			return ErrHangingTransaction
		}
		return nil
	})
}

// given makes a request that only prepares the ground. Its ids get their labels.
func (s *Session) given(text string) error {
	req, err := s.request(text)
	if err != nil {
		return err
	}
	resp, err := s.exchange("own", req)
	if err != nil {
		return err
	}
	answer := s.render(text, resp)
	if firstError(reflect.ValueOf(resp).Elem()) != nil {
		return fmt.Errorf("it was refused: %s", answer)
	}
	return s.finish(req, resp)
}

// await repeats "REQUEST ~ PATTERN" until the answer matches.
func (s *Session) await(step string) error {
	text, pattern, _ := strings.Cut(step, " ~ ")
	want, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	req, err := s.request(text)
	if err != nil {
		return err
	}
	return s.poll(func() error {
		resp, err := s.exchange("own", req)
		if err != nil {
			return err
		}
		if answer := s.render(text, resp); !want.MatchString(answer) {
			return fmt.Errorf("the answer is still %s", answer)
		}
		return nil
	})
}

// createTopic carries out "NAME [PARTITIONS] [[REPLICAS]] [SETTING=VALUE...]".
func (s *Session) createTopic(text string) error {
	terms, err := parseTerms(text)
	if err != nil || len(terms) == 0 {
		return errors.Join(err, errors.New("expected a name, then perhaps a partition count, a list of replicas and settings"))
	}
	partitions, replicas, configs := int64(1), "self", ""
	for _, t := range terms[1:] {
		switch {
		case t.name != "":
			configs += fmt.Sprintf("{Name=%s Value=%q}", t.name, t.text)
		case t.shape == '[':
			replicas = ""
			for _, id := range t.items {
				replicas += id.text + " "
			}
		default:
			partitions, err = s.number(t)
			if err != nil {
				return err
			}
		}
	}
	assignment := ""
	for p := range partitions {
		assignment += fmt.Sprintf("{Partition=%d Replicas=[%s]}", p, replicas)
	}
	resp, err := s.must(fmt.Sprintf("CreateTopics TimeoutMillis=30000 Topics=[{Topic=%s NumPartitions=-1 ReplicationFactor=-1 ReplicaAssignment=[%s] Configs=[%s]}]",
		terms[0].text, assignment, configs))
	if err != nil {
		return err
	}
	return s.adopt(resp.(*kmsg.CreateTopicsResponse))
}
