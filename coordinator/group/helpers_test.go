package group_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/coordinatortest"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// testGroup sends one group's requests to a coordinator that has no cluster around it.
type testGroup struct {
	t      *testing.T
	broker *coordinatortest.Broker
	groups *group.Coordinator
	id     string
}

// runGroup runs a test with the group "g" and the topic "t", which has two partitions. It ends with [testGroup.reload].
func runGroup(t *testing.T, test func(t *testing.T, g *testGroup), settings ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		g := &testGroup{t: t, broker: coordinatortest.NewBroker(t, settings...), id: "g"}
		g.groups = group.New(group.Options{
			Options:    g.broker.Options(metadata.OffsetsTopic),
			Authorizer: func(*metadata.Image, group.Client, string) bool { return true },
		})
		g.broker.Start(g.groups)
		g.broker.Apply(&metadata.TopicSet{ID: metadata.UUID{1}, Name: "t"})
		g.broker.CreateTopic("t", 2)
		test(t, g)
		g.reload()
	})
}

// named returns another group of the same coordinator.
func (g *testGroup) named(format string, args ...any) *testGroup {
	other := *g
	other.id = fmt.Sprintf(format, args...)
	return &other
}

// reload has a new coordinator load the log, and checks that it arrives at the same offsets and the same groups. A classic
// group is compared only if it is stable, because its rebalances are not stored and start again.
func (g *testGroup) reload() {
	g.t.Helper()
	listings, err := g.groups.List(g.t.Context())
	wantErr(g.t, "listing the groups", err, nil)
	stored := func() (state []any) {
		for _, l := range listings {
			other := g.named("%s", l.ID)
			state = append(state, other.offsets(false), other.describeConsumers().Value)
			if l.State == "Stable" {
				state = append(state, other.describe())
			}
		}
		return state
	}
	before := stored()
	g.broker.Failover(metadata.OffsetsTopic)
	// They are compared as text, because a nil slice may come back empty.
	equal(g.t, "the state after a reload", fmt.Sprintf("%+v", stored()), fmt.Sprintf("%+v", before))
}

func (g *testGroup) describe() group.Description {
	return g.groups.Describe(g.t.Context(), []string{g.id})[0].Value
}

func (g *testGroup) describeConsumers() group.Outcome[group.ConsumerDescription] {
	return g.groups.DescribeConsumerGroups(g.t.Context(), []string{g.id})[0]
}

// wantState checks a classic group's state and size, given as in "Stable 2". A group that does not exist is "Dead 0".
func (g *testGroup) wantState(when, want string) {
	g.t.Helper()
	d := g.describe()
	if d.State == "" {
		d.State = "Dead"
	}
	equal(g.t, when, fmt.Sprintf("%s %d", d.State, len(d.Members)), want)
}

// listed returns the group's type and state.
func (g *testGroup) listed() string {
	listings, err := g.groups.List(g.t.Context())
	wantErr(g.t, "listing the groups", err, nil)
	for _, l := range listings {
		if l.ID == g.id {
			return l.Type + " " + l.State
		}
	}
	return "absent"
}

func (g *testGroup) delete() error { return g.groups.Delete(g.t.Context(), []string{g.id})[0] }

// offsets returns the group's offsets in the given partitions, or in all, as lines such as "t/0=7".
func (g *testGroup) offsets(requireStable bool, of ...group.Partition) (lines []string) {
	req := group.FetchRequest{Group: g.id, MemberEpoch: -1, All: of == nil, RequireStable: requireStable}
	for _, p := range of {
		req.Targets = append(req.Targets, group.Target{Partition: p})
	}
	fetched := g.groups.Fetch(g.t.Context(), []group.FetchRequest{req})[0]
	wantErr(g.t, "fetching offsets", fetched.Err, nil)
	for _, o := range fetched.Value {
		line := fmt.Sprintf("%s/%d=%d", o.Topic, o.Index, o.Offset)
		if o.Err != nil {
			line += " " + errName(o.Err)
		}
		lines = append(lines, line)
	}
	return lines
}

func (g *testGroup) wantOffsets(when string, want ...string) {
	g.t.Helper()
	equal(g.t, when, g.offsets(false), want)
}

// send commits offsets, and returns the error of the first.
func (g *testGroup) send(req group.CommitRequest) error {
	g.groups.Commit(g.t.Context(), req)
	return req.Offsets[0].Err
}

// wantNothingStored checks that the log holds nothing of the group. An empty group lingers in memory, so
// it asks a new coordinator, which it keeps from cleaning up.
func (g *testGroup) wantNothingStored(what string) {
	g.t.Helper()
	accept := g.broker.RefuseAppends(metadata.OffsetsTopic)
	g.broker.Failover(metadata.OffsetsTopic)
	g.wantState(what, "Dead 0")
	accept()
}

// log returns the records that the coordinator's log holds.
func (g *testGroup) log() (records []coordinator.Record) {
	err := g.groups.ReadLog(g.t.Context(), 0, func(e coordinator.Entry) error {
		records = append(records, coordinator.Record{Key: slices.Clone(e.Key), Value: slices.Clone(e.Value)})
		return nil
	})
	wantErr(g.t, "reading the log", err, nil)
	return records
}

func (g *testGroup) topicID(name string) metadata.UUID {
	return g.broker.Replicas.Image().TopicNamed(name).ID
}

func (g *testGroup) deleteTopic(name string) {
	g.broker.Apply(&metadata.TopicRemoved{ID: g.topicID(name)})
}

// configureLog replaces the settings of the coordinator's topic.
func (g *testGroup) configureLog(settings config.Overrides) {
	g.broker.Apply(&metadata.TopicSet{ID: g.topicID(metadata.OffsetsTopic), Name: metadata.OffsetsTopic, Overrides: settings})
}

// compactEagerly has the coordinator's log compacted within seconds.
func (g *testGroup) compactEagerly() {
	g.configureLog(config.Overrides{"cleanup.policy": "compact", "segment.ms": "1000", "min.cleanable.dirty.ratio": "0"})
}

// eachAppendFailure runs a test for each way in which an append fails. After fail, requests get want until mend is called.
func eachAppendFailure(t *testing.T, test func(t *testing.T, g *testGroup, fail func() (mend func()), want *kerr.Error)) {
	t.Run("too few replicas", func(t *testing.T) {
		runGroup(t, func(t *testing.T, g *testGroup) {
			test(t, g, func() func() { return g.broker.RefuseAppends(metadata.OffsetsTopic) }, kerr.CoordinatorNotAvailable)
		})
	})
	t.Run("too large a record", func(t *testing.T) {
		runGroup(t, func(t *testing.T, g *testGroup) {
			test(t, g, func() func() {
				g.configureLog(config.Overrides{"max.message.bytes": "1"})
				return func() { g.configureLog(nil) }
			}, kerr.UnknownServerError)
		})
	})
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// wantErr checks the code that a client would get. A nil want is success.
func wantErr(t *testing.T, what string, got error, want *kerr.Error) {
	t.Helper()
	if kerr.TypedErrorForCode(errcode.Of(got)) != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func errName(err error) string {
	if err == nil {
		return "no error"
	}
	return kerr.TypedErrorForCode(errcode.Of(err)).Message
}

// timed returns how much simulated time f takes.
func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}
