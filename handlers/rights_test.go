package handlers_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	aTopic, aGroup   = kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup
	aTxn, theCluster = kmsg.ACLResourceTypeTransactionalId, kmsg.ACLResourceTypeCluster

	toRead, toWrite, toDescribe = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe
)

func TestKafkasMinimalACLsSuffice(t *testing.T) {
	sim.Run(t, guarded(threeBrokers), func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		c.CreateTopic("in", []int32{1, 2, 3})
		c.CreateTopic("out", []int32{2, 3, 1})
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		poll := func(who string, fetches kgo.Fetches) []*kgo.Record {
			if err := fetches.Err(); err != nil || fetches.NumRecords() != 1 {
				t.Fatalf("%s read %d records: %v", who, fetches.NumRecords(), err)
			}
			return fetches.Records()
		}

		allow(t, m, "alice", toWrite, aTopic, "in")
		equal(t, "producing", c.ClientAs("alice", "pw").ProduceSync(ctx, &kgo.Record{Topic: "in", Value: []byte("a")}).FirstErr(), nil)

		allow(t, m, "bob", toRead, aTopic, "in")
		for group, opts := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
			allow(t, m, "bob", toRead, aGroup, group)
			consumer := c.ClientAs("bob", "pw", append(opts, kgo.ConsumerGroup(group), kgo.ConsumeTopics("in"), kgo.DisableAutoCommit())...)
			equal(t, group+": committing", consumer.CommitRecords(ctx, poll(group, consumer.PollFetches(ctx))...), nil)
			equal(t, group+": members of the consumer protocol", errorsIn(sim.Ask[kmsg.Response](c.Node(ids.Node(locate(m, 6, 0, group).NodeID)),
				&kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}})) == nil, opts != nil)
			consumer.Close()
		}

		allow(t, m, "bob", toRead, aGroup, "pipeline")
		allow(t, m, "bob", toWrite, aTopic, "out")
		allow(t, m, "bob", toWrite, aTxn, "pipeline")
		pipeline := c.ClientAs("bob", "pw", kgo.ConsumeTopics("in"), kgo.TransactionalID("pipeline"))
		in := poll("the pipeline", pipeline.PollFetches(ctx))[0]
		equal(t, "beginning", pipeline.BeginTransaction(), nil)
		equal(t, "writing", pipeline.ProduceSync(ctx, &kgo.Record{Topic: "out", Value: in.Value}).FirstErr(), nil)
		id, epoch, _ := pipeline.ProducerID(ctx)
		resp, err := pipeline.Request(ctx, &kmsg.TxnOffsetCommitRequest{
			TransactionalID: "pipeline", Group: "pipeline", ProducerID: id, ProducerEpoch: epoch, Generation: -1,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "in", TopicID: describe(t, m, "in").TopicID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 1}}}},
		})
		if err != nil {
			t.Fatal(err)
		}
		wantErrors(t, "adding the offset", resp)
		equal(t, "committing", pipeline.EndTransaction(ctx, kgo.TryCommit), nil)
		equal(t, "what the pipeline wrote", readCommitted(c, "out"), "a")
	})
}

// The user here passes each handler's first check, on the group or the transactional id.
func TestRightsOnGroupsAndTransactionsDoNotExtendToTopics(t *testing.T) {
	sim.Run(t, guarded(oneBroker), func(t *testing.T, c *sim.Cluster) {
		v := newVault(t, c)
		allow(t, v.m, "alice", kmsg.ACLOperationAll, aTxn, "*")
		for _, a := range v.attempts() {
			if key := kmsg.Key(a.req.Key()); key == kmsg.AddOffsetsToTxn || key == kmsg.TxnOffsetCommit {
				a.each(v.m, func(what string) { wantErrors(t, what, askAs(t, v.m, "alice", a.req), noGroup) })
			}
		}
		allow(t, v.m, "alice", kmsg.ACLOperationAll, aGroup, "*")
		before := v.state()
		for _, a := range v.attempts() {
			want := noTopic
			switch kmsg.Key(a.req.Key()) {
			case kmsg.Produce, kmsg.TxnOffsetCommit, kmsg.OffsetCommit, kmsg.OffsetDelete, kmsg.ConsumerGroupHeartbeat, kmsg.ConsumerGroupDescribe:
			case kmsg.AddPartitionsToTxn:
				if a.from >= 4 {
					want = noCluster
				}
			case kmsg.OffsetFetch:
				if a.from == 2 { // of all topics
					want = nil
				}
			case kmsg.DescribeTransactions:
				want = nil
			default:
				continue
			}
			a.each(v.m, func(what string) {
				resp := askAs(t, v.m, "alice", a.req)
				wantErrors(t, what, resp, want)
				equal(t, what+", secrets", v.secretsIn(resp, a.req), nil)
			})
		}
		equal(t, "the state", v.state(), before)

		allow(t, v.m, "bob", toWrite, aTopic, v.topic.name)
		header := record.BatchHeader{Transactional: true, ProducerID: v.txn.id, ProducerEpoch: v.txn.epoch, BaseSequence: 1}
		wantErrors(t, "writing into another's transaction without naming it", askAs(t, v.m, "bob", produceRequest(11, -1, v.topic, 0, batch(header, "x"))), noTxn)
	})
}

func TestRightsToCreateAndDeleteTopics(t *testing.T) {
	sim.Run(t, guarded(oneBroker), func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		hidden, seen := newTopic(t, m, "a.hidden", 1), newTopic(t, m, "seen", 1)
		allow(t, m, "alice", kmsg.ACLOperationCreate, aTopic, "a_*")
		allow(t, m, "alice", kmsg.ACLOperationAlterConfigs, aTopic, "a_open")
		allow(t, m, "alice", kmsg.ACLOperationDelete, aTopic, "a_open")
		allow(t, m, "alice", toDescribe, aTopic, "seen*")

		var got []string
		create := &kmsg.CreateTopicsRequest{Version: 7}
		for _, name := range []string{"b", "a_shut", "a_open", "a_hidden"} {
			create.Topics = append(create.Topics, counted(name, 1, 1))
		}
		resp := askAs(t, m, "alice", create).(*kmsg.CreateTopicsResponse)
		for _, made := range resp.Topics {
			got = append(got, fmt.Sprint(made.Topic, " ", made.ErrorCode, made.ConfigErrorCode, made.NumPartitions, len(made.Configs) > 0))
		}
		equal(t, "creating", got, []string{"a_shut 0 29 -1 false", "a_open 0 0 1 true", "a_hidden 17 0 -1 false", "b 29 0 -1 false"})
		equal(t, "the collision names the other topic", strings.Contains(string(resp.AppendTo(nil)), hidden.name), false)

		auto := &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: new("seen2")}}}
		wantErrors(t, "auto-creating with Describe alone", askAs(t, m, "alice", auto), noTopic)

		got = nil
		for _, gone := range askAs(t, m, "alice", &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{
			{Topic: new("a_open")}, {TopicID: seen.id}, {TopicID: hidden.id}, {Topic: new("seen2")}, {Topic: new("absent")},
		}}).(*kmsg.DeleteTopicsResponse).Topics {
			if gone.Topic == nil {
				gone.Topic = new("null")
			}
			got = append(got, fmt.Sprint(*gone.Topic, " ", gone.ErrorCode))
		}
		equal(t, "deleting", got, []string{"a_open 0", "seen 29", "null 29", "seen2 3", "absent 29"})

		listed := askAs(t, m, "alice", &kmsg.MetadataRequest{Version: 10, IncludeTopicAuthorizedOperations: true, IncludeClusterAuthorizedOperations: true}).(*kmsg.MetadataResponse)
		equal(t, "topics listed", len(listed.Topics), 1)
		equal(t, "operations", []int32{listed.Topics[0].AuthorizedOperations, listed.AuthorizedOperations}, []int32{1 << toDescribe, 0})
	})
}

func TestFetchSessionsFollowRightsAndBelongToOneUser(t *testing.T) {
	sim.Run(t, guarded(oneBroker), func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		from := newTopic(t, m, "t", 1)
		allow(t, m, "alice", toRead, aTopic, "t")
		allow(t, m, "bob", toRead, aTopic, "t")
		open := fetchAs(16, -1, from, 0)
		open.SessionEpoch = 0
		id := askAs(t, m, "alice", open).(*kmsg.FetchResponse).SessionID
		next := func(user string, epoch int32) kmsg.Response {
			req := fetchRequest(16, from)
			req.SessionID, req.SessionEpoch, req.MaxWaitMillis = id, epoch, 0
			return askAs(t, m, user, req)
		}
		wantErrors(t, "using another's session", next("bob", 1), kerr.FetchSessionIDNotFound)
		next("bob", -1)
		wantErrors(t, "after another has tried to close it", next("alice", 1))

		revoke(t, m, "alice", "t")
		wantErrors(t, "an idle partition, after the revocation", next("alice", 2), noTopic)
		fill(t, m, from, 0, "a")
		wantErrors(t, "with a record to read", next("alice", 3), noTopic)
		allow(t, m, "alice", toRead, aTopic, "t")
		equal(t, "allowed again, records", len(next("alice", 4).(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches) > 0, true)
	})
}

func TestNoUserAcknowledgesAWriteForAFollowerEvenWithoutACLs(t *testing.T) {
	sim.Run(t, guarded(threeBrokers, "authorizer.class.name"), func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		c.CreateTopic("t", []int32{1, 2})
		to := topic{"t", describe(t, m, "t").TopicID}
		c.Cut(1, 2)
		m.Produce("t", 1, "unreplicated")
		eachVersion(m, kmsg.Fetch, func(v int16) {
			wantErrors(t, at(v, "posing"), askAs(t, m, "alice", fetchAs(v, 2, to, 1)), noTopic)
		})
		equal(t, "what consumers see", m.Consume("t"), nil)
		wantErrors(t, "creating an ACL", askAs(t, m, "alice", aclCreation(binding("alice", toRead, aTopic, "t"))), kerr.SecurityDisabled)
		wantErrors(t, "deleting ACLs", askAs(t, m, "alice", &kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{everyACL}}), kerr.SecurityDisabled)
		wantErrors(t, "listing ACLs", askAs(t, m, "alice", &kmsg.DescribeACLsRequest{Version: 3}), kerr.SecurityDisabled)
	})
}

func TestAlterOnTheClusterCommitsNoTransactionWhereNodesLogInAsUsers(t *testing.T) {
	layout := guarded(oneBroker, "cluster.secret", "controller.listener.names=C", "listener.security.protocol.map=C:SASL_PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
		`sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="`+sim.Admin+`" password="pw";`)
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		c.CreateTopic("t", []int32{1})
		allow(t, m, "alice", kmsg.ACLOperationAlter, theCluster, "kafka-cluster")
		marker := func(commit bool) kmsg.Response {
			return askAs(t, m, "alice", &kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
				ProducerID: 1, Committed: commit, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "t", Partitions: []int32{0}}},
			}}})
		}
		wantErrors(t, "committing", marker(true), kerr.ClusterAuthorizationFailed)
		wantErrors(t, "aborting", marker(false))
	})
}

func TestAPatternMatchesOnlyWhatEachMemberMayDescribe(t *testing.T) {
	sim.Run(t, guarded(oneBroker), func(t *testing.T, c *sim.Cluster) {
		s := &consumerStory{t: t, c: c, names: map[[16]byte]string{}}
		m := c.Node(1)
		for _, name := range []string{"a", "b", "c"} {
			s.create(name, 2)
		}
		allow(t, m, "*", toRead, aGroup, "g")
		allow(t, m, "alice", toRead, aTopic, "a")
		allow(t, m, "bob", toRead, aTopic, "b")
		s.coordinator()
		epochs := map[string]int32{}
		// holds sends a member's full heartbeat, as one that owns nothing, until it has what it gets.
		holds := func(user string) (names []string) {
			var resp *kmsg.ConsumerGroupHeartbeatResponse
			for range 2 {
				resp = askAs(t, m, user, &consumerBeat{
					Version: 1, Group: "g", MemberID: user, MemberEpoch: epochs[user], RebalanceTimeoutMillis: 60_000,
					SubscribedTopicRegex: new(".*"), Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
				}).(*kmsg.ConsumerGroupHeartbeatResponse)
				wantErrors(t, user+"'s heartbeat", resp)
				epochs[user] = resp.MemberEpoch
			}
			for _, assigned := range resp.Assignment.Topics {
				names = append(names, fmt.Sprint(s.names[assigned.TopicID], assigned.Partitions))
			}
			return slices.Sorted(slices.Values(names))
		}
		equal(t, "alice", holds("alice"), []string{"a[0 1]"})
		equal(t, "bob", holds("bob"), []string{"b[0 1]"})

		before := epochs["bob"]
		s.restart()
		s.coordinator()
		s.create("d", 1)
		equal(t, "bob, after a restart", holds("bob"), []string{"b[0 1]"})
		equal(t, "his epoch, which neither that nor a hidden topic moves", epochs["bob"], before)

		allow(t, m, "bob", toDescribe, aTopic, "c")
		revoke(t, m, "alice", "a")
		equal(t, "bob, with one more right", holds("bob"), []string{"b[0 1]", "c[0 1]"})
		equal(t, "alice, with none", holds("alice"), nil)
	})
}

func TestAGroupsFormerTopicsAreToldOnlyToThoseWhoMayDescribeThem(t *testing.T) {
	sim.Run(t, guarded(oneBroker), func(t *testing.T, c *sim.Cluster) {
		s := &consumerStory{t: t, c: c, names: map[[16]byte]string{}}
		m := c.Node(1)
		allow(t, m, "*", toRead, aGroup, "g")
		for _, name := range []string{"a", "b"} {
			s.create(name, 1)
			allow(t, m, "alice", toRead, aTopic, name)
		}
		allow(t, m, "bob", toDescribe, aTopic, "b")
		s.coordinator()
		wantErrors(t, "joining", askAs(t, m, "alice", &consumerBeat{
			Version: 1, Group: "g", MemberID: "alice", RebalanceTimeoutMillis: 60_000,
			SubscribedTopicNames: []string{"a", "b"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		}))
		wantErrors(t, "leaving", askAs(t, m, "alice", &consumerBeat{Version: 1, Group: "g", MemberID: "alice", MemberEpoch: -1}))

		asked := kmsg.NewOffsetFetchRequestGroup()
		asked.Group = "g"
		asked.UnknownTags.Set(protocol.FormerTopicsTag, nil)
		req := &kmsg.OffsetFetchRequest{Version: 8, Groups: []kmsg.OffsetFetchRequestGroup{asked}}
		for user, want := range map[string]string{"alice": "a b", "bob": "b"} {
			var told string
			askAs(t, m, user, req).(*kmsg.OffsetFetchResponse).Groups[0].UnknownTags.Each(func(_ uint32, names []byte) { told = string(names) })
			equal(t, "the topics that "+user+" is told", told, want)
		}
	})
}
