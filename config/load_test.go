package config

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/textfile"
	"github.com/kserve-broker/kserve/config/source"
)

// LoadChecked is security.Load, which the tests inside this package cannot import. Tests of what a start
// refuses or shows use it, so that they cover the messages of package security too.
var LoadChecked func([]source.Value) (*Node, []string, error)

// given turns NAME=VALUE pairs, parted by spaces, into values from --set.
func given(pairs string) []source.Value {
	var values []source.Value
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		values = append(values, source.Value{Name: name, Text: value, Origin: "--set"})
	}
	return values
}

func mustLoad(t *testing.T, pairs string) *Node {
	t.Helper()
	n, _, err := Load(given(pairs))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestDefaults(t *testing.T) {
	got, warnings, err := Load(nil)
	loopback := []Listener{{Name: "PLAINTEXT", Host: "127.0.0.1", Port: 9092}}
	want := &Node{
		ID: 1, IsBroker: true, DataDir: "kserve-data", Listeners: loopback, Advertised: loopback, InterBrokerListener: "PLAINTEXT",
		AutoCreateTopics: true, DeleteTopics: true, NumPartitions: 1, DefaultReplicationFactor: 1, MinInsyncReplicas: 1,
		HeartbeatInterval: 2 * time.Second, SessionTimeout: 9 * time.Second, ElectionTimeout: time.Second, SnapshotBytes: 20 << 20,
		ReplicaLagTime: 30 * time.Second, ReplicaFetchWait: 500 * time.Millisecond, ReplicaFetchBackoff: time.Second,
		ReplicaSocketTimeout: 30 * time.Second, CheckpointInterval: 5 * time.Second,
		ReplicaFetchMinBytes: 1, ReplicaFetchMaxBytes: 1 << 20, ReplicaFetchResponseMaxBytes: 10 << 20,
		FetchMaxBytes: 55 << 20, ControlledShutdown: true, AutoLeaderRebalance: true, LeaderImbalanceInterval: 5 * time.Minute,
		FetchSessionSlots: 1000, MaxRequestBytes: 100 << 20, RequestBudgetBytes: 32 << 20,
		Cleanup: Cleanup{
			RetentionCheckInterval: 5 * time.Minute, CleanerEnabled: true, CleanerBackoff: 15 * time.Second, DedupeBufferBytes: 128 << 20,
			ProducerExpiration: 24 * time.Hour, ProducerCheckInterval: 10 * time.Minute,
		},
		Tier: Tier{TaskInterval: 30 * time.Second, Copiers: 10, CacheBytes: 64 << 20},
		ConsumerGroups: ConsumerGroups{
			Assignors: []string{"uniform", "range"}, MaxSize: 1<<31 - 1, Upgrade: true, Downgrade: true,
			session:   durationRange{45 * time.Second, 45 * time.Second, time.Minute},
			heartbeat: durationRange{5 * time.Second, 5 * time.Second, 15 * time.Second},
		},
		StreamsGroups: StreamsGroups{
			MaxSize: math.MaxInt32, standbyReplicas: countRange{most: 2}, recoveryLag: 10_000,
			session:            durationRange{45 * time.Second, 45 * time.Second, time.Minute},
			heartbeat:          durationRange{5 * time.Second, 5 * time.Second, 15 * time.Second},
			initialDelay:       durationRange{3 * time.Second, 0, math.MaxInt64},
			assignmentInterval: durationRange{most: 15 * time.Second},
			taskOffsetInterval: durationRange{time.Minute, 15 * time.Second, math.MaxInt64},
		},
		ShareGroups: ShareGroups{
			MaxSize: 200, MaxSessions: 2000, deliveryLimit: countRange{5, 2, 10}, recordLocks: countRange{2000, 100, 4000},
			session:      durationRange{45 * time.Second, 45 * time.Second, time.Minute},
			heartbeat:    durationRange{5 * time.Second, 5 * time.Second, 15 * time.Second},
			lockDuration: durationRange{30 * time.Second, 15 * time.Second, time.Minute},
		},
		OffsetsTopic:      InternalTopic{Partitions: 50, FactorSetting: offsetsFactor, SegmentBytes: 8 << 20},
		TransactionsTopic: InternalTopic{Partitions: 50, FactorSetting: transactionsFactor, SegmentBytes: 8 << 20, Strict: true},
		ShareCoordinator: ShareCoordinator{
			Topic:        InternalTopic{Partitions: 50, FactorSetting: shareStateFactor, SegmentBytes: 8 << 20, Strict: true},
			WriteTimeout: 5 * time.Second, UpdatesPerSnapshot: 500, PruneInterval: 5 * time.Minute, ColdInterval: 5 * time.Minute,
		},
		CoordinatorWriteTimeout: 5 * time.Second,
		Groups: Groups{
			MinSessionTimeout: 6 * time.Second, MaxSessionTimeout: 30 * time.Minute, MaxSize: 1<<31 - 1,
			OffsetMetadataMaxBytes: 4096, OffsetsRetention: 7 * 24 * time.Hour, OffsetsRetentionCheck: 10 * time.Minute,
		},
		Security: Security{
			Protocols: map[string]Protocol{plaintext: {}}, FailedLoginDelay: 100 * time.Millisecond, IdleTimeout: 10 * time.Minute,
			DelegationTokens: DelegationTokens{MaxLifetimeMs: 7 * 86_400_000, RenewalMs: 86_400_000, CheckIntervalMs: 3_600_000},
		},
		Transactions: Transactions{MaxTimeout: 15 * time.Minute, IDExpiration: 7 * 24 * time.Hour, ExpirationCheckInterval: time.Hour},
		static:       map[string]string{},

		knownListeners: []string{plaintext},
	}
	if err != nil || warnings != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %q, %v\nwant %+v", got, warnings, err, want)
	}
}

func TestEveryRowHasAValidDefault(t *testing.T) {
	for _, rows := range []map[string]*setting{settings().topic, settings().broker, foreignSettings()} {
		for name, s := range rows {
			if _, err := s.parse(s.def); s.kind == 0 || s.def != null && err != nil {
				t.Errorf("%s has type %v and default %q: %v", name, s.kind, s.def, err)
			}
			if s.doc == "" && foreignSettings()[name] != s {
				t.Errorf("%s has no text", name)
			}
		}
	}
}

func TestValues(t *testing.T) {
	for pairs, holds := range map[string]func(*Node) bool{
		"num.partitions=bad num.partitions=3":         func(n *Node) bool { return n.NumPartitions == 3 },
		"delete.topic.enable=FALSE":                   func(n *Node) bool { return !n.DeleteTopics },
		"broker.id=0":                                 func(n *Node) bool { return n.ID == 0 },
		"broker.id=-1 node.id=4":                      func(n *Node) bool { return n.ID == 4 },
		"log.dirs=a log.dir=b":                        func(n *Node) bool { return n.DataDir == "a" },
		"log.dir=b":                                   func(n *Node) bool { return n.DataDir == "b" },
		"min.insync.replicas=2":                       func(n *Node) bool { return n.MinInsyncReplicas == 2 },
		"queued.max.request.bytes=200000000":          func(n *Node) bool { return n.RequestBudgetBytes == 200000000 },
		"replica.lag.time.max.ms=500":                 func(n *Node) bool { return n.ReplicaLagTime == n.ReplicaFetchWait },
		"replica.lag.time.max.ms=9223372036854775807": func(n *Node) bool { return n.ReplicaLagTime > 1e6*time.Hour },
	} {
		if n := mustLoad(t, pairs); !holds(n) {
			t.Errorf("%s: got %+v", pairs, n)
		}
	}
}

func TestTopology(t *testing.T) {
	const voters = "controller.quorum.voters=1@a:19092,2@b:19092,3@[::1]:19092 "
	const two = "listeners=in://a:1,out://a:2 listener.security.protocol.map=IN:plaintext,out:PLAINTEXT inter.broker.listener.name=Out "
	// Each answer is: listeners | advertised | inter-broker listener | roles | quorum address.
	for pairs, want := range map[string]string{
		"listeners=plaintext://[::1]:0,":       "PLAINTEXT://[::1]:0|PLAINTEXT://[::1]:0|PLAINTEXT|broker,controller|",
		"listeners=PLAINTEXT://:1":             "PLAINTEXT://:1|PLAINTEXT://127.0.0.1:1|PLAINTEXT|broker,controller|",
		two + "advertised.listeners=OUT://b:3": "IN://a:1,OUT://a:2|IN://a:1,OUT://b:3|OUT|broker,controller|",
		voters + "node.id=3":                   "PLAINTEXT://127.0.0.1:9092|PLAINTEXT://127.0.0.1:9092|PLAINTEXT|broker,controller|[::1]:19092",
		voters + "node.id=4":                   "PLAINTEXT://127.0.0.1:9092|PLAINTEXT://127.0.0.1:9092|PLAINTEXT|broker|",
		voters + "process.roles=controller":    "|||controller|a:19092",

		"listeners=PLAINTEXT://0.0.0.0:1 advertised.listeners=PLAINTEXT://b:2":  "PLAINTEXT://0.0.0.0:1|PLAINTEXT://b:2|PLAINTEXT|broker,controller|",
		"listeners=C://:2,PLAINTEXT://a:1 controller.listener.names=C":          "PLAINTEXT://a:1|PLAINTEXT://a:1|PLAINTEXT|broker,controller|",
		voters + "listeners=C://:2,PLAINTEXT://a:1 controller.listener.names=c": "PLAINTEXT://a:1|PLAINTEXT://a:1|PLAINTEXT|broker,controller|:2",
	} {
		n := mustLoad(t, pairs)
		got := strings.Join([]string{strings.Join(listenerStrings(n.Listeners), ","), currentAdvertised(n), n.InterBrokerListener, currentRoles(n), n.QuorumAddr}, "|")
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", pairs, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	const voter = "controller.quorum.voters=1@a:5 "
	const mapped = "listener.security.protocol.map=A:PLAINTEXT,B:PLAINTEXT,PLAINTEXT:PLAINTEXT "
	for _, tc := range []struct{ pairs, want string }{
		{"num.partitions=0", `num.partitions="0" (--set) must be at least 1`},
		{"num.partitions=2147483648", "must fit in 32 bits"},
		{"log.segment.bytes=1GB", `log.segment.bytes="1GB" (--set) must be a whole number`},
		{"num.io.threads=many", `num.io.threads="many" (--set) must be a whole number`},
		{"delete.topic.enable=yes", "must be true or false"},
		{"default.replication.factor=32768", "must be between 1 and 32767"},
		{"node.id=1 broker.id=2", `node.id="1" (--set) differs from broker.id="2" (--set)`},
		{"log.dirs=a,b", "lists several directories"},
		{`log.dirs="/data"`, "has quotes or a comment"},
		{"broker.rack='a'", "has quotes or a comment"},
		{"log.dirs=", "must name a directory"},
		{"replica.lag.time.max.ms=499", `replica.fetch.wait.max.ms="500" (the default) must not exceed replica.lag.time.max.ms="499" (--set)`},
		{"replica.socket.timeout.ms=499", "must not exceed replica.socket.timeout.ms"},
		{"queued.max.request.bytes=104857599", "must not exceed queued.max.request.bytes"},
		{"log.cleaner.min.compaction.lag.ms=2 log.cleaner.max.compaction.lag.ms=1", "must not exceed log.cleaner.max"},

		{"listener.security.protocol.map=A:TLS", "not NAME:PROTOCOL"},
		{"listener.security.protocol.map=A:SSL,A:PLAINTEXT", "gives A two protocols"},
		{"listeners=A://a:1", "add A:PLAINTEXT to listener.security.protocol.map"},

		{"listeners=a", "not NAME://HOST:PORT"},
		{"listeners=PLAINTEXT://a:65536", "not NAME://HOST:PORT"},
		{"listeners=PLAINTEXT://::1:9092", "IPv6 host in brackets"},
		{"listeners=PLAINTEXT://$HOST:9092", "not NAME://HOST:PORT"},
		{"listeners=", "no listener for clients"},
		{"listeners=PLAINTEXT://a:1,plaintext://a:2", "two listeners named PLAINTEXT"},
		{mapped + "listeners=A://a:1,B://:1", "both A and B on port 1"},
		{mapped + "listeners=A://a:1,B://a:2", "inter.broker.listener.name (unset) must name one of"},
		{"advertised.listeners=A://a:1", "has A, which is not among listeners"},
		{"advertised.listeners=PLAINTEXT://[::]:1", "no client can reach"},
		{"cluster.id=\"abc\"", "without quotes"},

		{"controller.quorum.voters=a:1", "not ID@HOST:PORT"},
		{"controller.quorum.voters=1@a:0", "not ID@HOST:PORT"},
		{"controller.quorum.voters=1@a:1,1@b:1", "its own id and address"},
		{"controller.quorum.voters=1@a:1,2@a:1", "its own id and address"},
		{"process.roles=broker", "list its voters"},
		{"process.roles=controller", "list its voters"},
		{voter + "process.roles=broker", "makes node 1 only a broker"},
		{voter + "process.roles=broker,controller node.id=2", "makes node 2 a controller"},
		{voter + "process.roles=controller listeners=PLAINTEXT://a:1", "serves no clients"},
		{voter + "listeners=PLAINTEXT://a:5", "where this voter listens for the quorum"},
		{voter + "node.id=2 listeners=PLAINTEXT://a:1,C://a:2 controller.listener.names=C", "does not list node 2"},
		{voter + "listeners=PLAINTEXT://a:1,C://a:0 controller.listener.names=C", "port 0"},
	} {
		if _, _, err := Load(given(tc.pairs)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s:\n got %v\nwant %s", tc.pairs, err, tc.want)
		}
	}
}

func TestWarnings(t *testing.T) {
	for pairs, want := range map[string]string{
		"num.partitons=3": `--set: unknown setting "num.partitons" is ignored; the nearest is num.partitions`,
		"segment.bytes=1": `--set: unknown setting "segment.bytes" is ignored; that is a topic's setting, whose default is set by log.segment.bytes`,

		"zookeeper.session.timeout.ms=1 num.io.threads=2 listener.name.a.num.network.threads=1 num.partitions=2": "these Kafka settings have no effect in kserve: " +
			"listener.name.a.num.network.threads, num.io.threads, zookeeper.session.timeout.ms",
		"controller.quorum.voters=1@a:1,2@b:1": "two voters, which cannot fail over",
		"broker.session.timeout.ms=3999":       "one late heartbeat",
	} {
		_, got, err := Load(given(pairs))
		if err != nil || len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%s:\n got %q, %v\nwant %s", pairs, got, err, want)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		if _, _, err := Load(nil); err != nil {
			b.Fatal(err)
		}
	}
}

func TestSpacesAtTheEndsOfLinesChangeNoSetting(t *testing.T) {
	values, err := source.ParseProperties("f", "broker.rack=a\\ \nallow.everyone.if.no.acl.found=true \t\nlisteners=:1 \n")
	if err != nil {
		t.Fatal(err)
	}
	n, _, err := Load(values)
	if err != nil || n.Rack != "a" || !n.Security.AllowIfNoACL || n.Listeners[0].Port != 1 {
		t.Errorf("got %+v, %v", n, err)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add([]byte("listeners=A://[::1]:1,C://:2\ncontroller.listener.names=C\ncontroller.quorum.voters=1@a:2"))
	f.Add([]byte("controller.quorum.bootstrap.servers=,\nprocess.roles=controller\na=\\"))
	f.Add([]byte("listeners=SASL_SSL://:1\nssl.auto=true\nsasl.user.a=b\nssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/L,DEFAULT\n" +
		"listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_a=\"b\";"))
	f.Add([]byte("sasl.user.a=b\nlistener.name.sasl_plaintext.plain.sasl.jaas.cOnfig"))
	f.Fuzz(func(_ *testing.T, data []byte) {
		if values, err := source.ParseProperties("f", textfile.Decode(data)); err == nil {
			if n, _, err := LoadChecked(values); err == nil {
				n.DescribeTopic(Dynamic{}, nil)
			}
		}
	})
}

func TestAPropertiesFileGivesANode(t *testing.T) {
	values, err := source.ReadProperties("source/testdata/server.properties")
	if err != nil {
		t.Fatal(err)
	}
	n, _, err := Load(values)
	if err != nil || n.ID != 7 || n.DataDir != "/var/lib/données" || n.NumPartitions != 12 ||
		currentAdvertised(n) != "PLAINTEXT://localhost:9092" {
		t.Errorf("got %+v, %v", n, err)
	}
}
