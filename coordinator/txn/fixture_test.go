package txn

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/coordinatortest"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	stateTopic = metadata.TransactionsTopic
	// txnTimeout is the transaction timeout of every client.
	txnTimeout = time.Minute
)

// flow is one of the two ways to run a transaction. See the package comment.
type flow string

const olderFlow, newerFlow flow = "older flow", "newer flow"

// fixture is a coordinator on a broker that also leads the topics t and u, which have one partition each.
type fixture struct {
	*coordinatortest.Broker
	t    *testing.T
	txns *Coordinator
	// controllerDown makes requests for producer ids fail.
	controllerDown atomic.Bool
}

// ownImage is a cluster in which the coordinator's topic exists, so that nothing is forwarded to a controller.
type ownImage struct {
	coordinator.Cluster
	replicas *replica.Manager
}

func (c ownImage) Image() *metadata.Image { return c.replicas.Image() }

func withCoordinator(t *testing.T, test func(*testing.T, *fixture), settings ...string) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Broker: coordinatortest.NewBroker(t, settings...), t: t}
		opts := f.Options(stateTopic)
		opts.Cluster = ownImage{replicas: f.Replicas}
		var lastID atomic.Int64
		f.txns = New(Options{Options: opts, NextProducerID: func(context.Context) (int64, error) {
			if f.controllerDown.Load() {
				return noID, errors.New("the controller is down")
			}
			return lastID.Add(1), nil
		}})
		f.Replicas.Verifier = f.txns
		f.Start(f.txns)
		f.CreateTopic("t", 1)
		f.CreateTopic("u", 1)
		test(t, f)
	})
}

// inBothFlows runs a test for each flow, with a client that has just started.
func inBothFlows(t *testing.T, test func(*testing.T, *fixture, *client)) {
	for _, flow := range []flow{olderFlow, newerFlow} {
		t.Run(string(flow), func(t *testing.T) {
			withCoordinator(t, func(t *testing.T, f *fixture) { test(t, f, f.start(flow, "p")) })
		})
	}
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// sleep moves the clock, and lets the coordinator do all that is due by then.
func sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// inBackground starts a request, and returns the channel that will get its error.
func inBackground(request func() error) chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- request() }()
	synctest.Wait()
	return outcome
}

func (f *fixture) partition(topic string) *replica.Partition {
	p, err := f.Replicas.Partition(f.Replicas.Image().TopicNamed(topic).Partition(0).ID)
	f.must(err)
	return p
}

// wantLog checks the values and markers that a topic holds, committed or not, such as "a b commit".
func (f *fixture) wantLog(topic, want string) {
	f.t.Helper()
	synctest.Wait()
	var words []string
	_, err := f.partition(topic).Scan(record.NoEpoch, func(b record.Batch) error {
		if marker, ok := b.Marker(); ok {
			words = append(words, map[bool]string{commit: "commit", abort: "abort"}[marker.Commit])
			return nil
		}
		return f.Replicas.Codecs().Each(b, func(r record.Record) bool {
			words = append(words, string(r.Value))
			return true
		})
	})
	f.must(err)
	equal(f.t, "the log of "+topic, strings.Join(words, " "), want)
}

// client is a transactional producer that sends only what it is told to. A copy of a client is a producer that
// misses whatever the original learns afterwards.
type client struct {
	Producer
	f    *fixture
	flow flow
	name string
	// sequences has the next sequence number for each topic, producer id and epoch.
	sequences map[string]int32
}

// newClient returns a client that has no producer id yet.
func (f *fixture) newClient(flow flow, name string) *client {
	return &client{Producer: NoProducer, f: f, flow: flow, name: name, sequences: map[string]int32{}}
}

// start returns a client that has initialized its transactional id.
func (f *fixture) start(flow flow, name string) *client {
	f.t.Helper()
	p := f.newClient(flow, name)
	f.must(p.init())
	return p
}

// startInLastEpoch is start for a transactional id that has one epoch left to give.
func (f *fixture) startInLastEpoch(flow flow, name string) *client {
	f.t.Helper()
	st := f.start(flow, name).status()
	st.Epoch = lastEpoch - 1
	_, err := coordinator.Run(f.t.Context(), f.txns.Runtime, 0, func(s *shard, e *coordinator.Event) (any, error) {
		return nil, s.write(e, name, st)
	})
	f.must(err)
	p := f.start(flow, name)
	equal(f.t, "the last epoch", p.Epoch, lastEpoch)
	return p
}

func (p *client) transaction() replica.Transaction {
	return replica.Transaction{ID: p.name, ProducerID: p.ID, ProducerEpoch: p.Epoch, Implicit: p.flow == newerFlow}
}

// init is InitProducerId. It is a recovery if the client has a producer id.
func (p *client) init() error {
	next, err := p.f.txns.Init(p.f.t.Context(), p.name, p.Producer, txnTimeout)
	if err == nil {
		p.Producer = next
	}
	return err
}

// add adds the partition of each topic, and returns the outcome of the first.
func (p *client) add(topics ...string) error {
	a := Addition{Transaction: p.transaction()}
	for _, topic := range topics {
		a.Partitions = append(a.Partitions, replica.TopicPartition{Topic: topic})
	}
	return p.f.txns.Add(p.f.t.Context(), a)[0]
}

// produce sends a value to a topic's leader, which asks the coordinator if it must.
func (p *client) produce(value, topic string) error {
	key, partition := fmt.Sprint(topic, p.Producer), p.f.partition(topic)
	header := record.BatchHeader{Transactional: true, ProducerID: p.ID, ProducerEpoch: p.Epoch, BaseSequence: p.sequences[key]}
	batch, err := p.f.Replicas.Codecs().Build(header, []record.Record{{Timestamp: time.Now().UnixMilli(), Value: []byte(value)}})
	p.f.must(err)
	guard := p.f.Replicas.Admit(p.f.t.Context(), p.transaction(), []*replica.Partition{partition})[0]
	_, err = partition.Append(replica.Write{Records: batch, Guard: guard})
	if err == nil {
		p.sequences[key]++
	}
	return err
}

// write puts a value into the transaction for each topic, as the client's flow does. It must succeed.
func (p *client) write(value string, topics ...string) {
	p.f.t.Helper()
	for _, topic := range topics {
		if p.flow == olderFlow {
			p.f.must(p.add(topic))
		}
		p.f.must(p.produce(value, topic))
	}
}

// end is EndTxn.
func (p *client) end(commit bool) error {
	next, err := p.f.txns.End(p.f.t.Context(), p.transaction(), commit)
	if err == nil {
		p.Producer = next
	}
	return err
}

// finish ends the transaction, which must succeed, and lets the coordinator send the markers.
func (p *client) finish(commit bool) {
	p.f.t.Helper()
	p.f.must(p.end(commit))
	synctest.Wait()
}

func (p *client) status() Status {
	p.f.t.Helper()
	synctest.Wait()
	st, err := p.f.txns.Describe(p.f.t.Context(), p.name)
	p.f.must(err)
	return st
}

func (p *client) wantState(want kmsg.TransactionState) {
	p.f.t.Helper()
	equal(p.f.t, "the state of "+p.name, p.status().State, want)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func wantErr(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
