package scenario

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Target is a broker that scenarios run against. It is safe for concurrent use.
type Target struct {
	Addr string
	// SASLAddr, if set, is its SASL listener, where alice and bob have the PLAIN password pw.
	SASLAddr string
	// Disposable lets scenarios change what holds for the whole cluster.
	Disposable bool
	// Older says that it is a release before 4.4, or acts as one. A run then ends where it needs what the release lacks.
	Older bool
	// APIs is what it advertises.
	APIs map[kmsg.Key]kmsg.ApiVersionsResponseApiKey

	self    int32
	brokers map[int32]string // addresses
	acls    bool

	beacon    string     // a topic whose settings tell how far a broker has followed the metadata
	beaconMu  sync.Mutex // held while the beacon is moved, so that it only rises
	beaconSet int64
}

// Open learns what the target is, and makes one topic on it, which Close deletes.
func (t *Target) Open(ctx context.Context) error {
	s := t.newSession(ctx, &Scenario{}, 0)
	defer s.hangUp()
	resp, err := s.exchange("", &kmsg.ApiVersionsRequest{})
	if err != nil {
		return fmt.Errorf("%s does not answer ApiVersions: %w: check that it is a Kafka listener without TLS or SASL", t.Addr, err)
	}
	t.APIs, t.brokers = map[kmsg.Key]kmsg.ApiVersionsResponseApiKey{}, map[int32]string{}
	for _, api := range resp.(*kmsg.ApiVersionsResponse).ApiKeys {
		t.APIs[kmsg.Key(api.ApiKey)] = api
	}
	// A broker serves the APIs of client telemetry without advertising them. They came to Kafka together with this one.
	if _, ok := t.APIs[kmsg.ListConfigResources]; ok {
		for _, key := range []kmsg.Key{kmsg.GetTelemetrySubscriptions, kmsg.PushTelemetry} {
			t.APIs[key] = kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16()}
		}
	}
	resp, err = s.must("Metadata Topics=[]")
	if err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(t.Addr)
	for i, b := range resp.(*kmsg.MetadataResponse).Brokers {
		t.brokers[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
		if i == 0 || strconv.Itoa(int(b.Port)) == port && t.brokers[t.self] != t.Addr {
			t.self = b.NodeID
		}
	}
	if len(t.brokers) > 1 {
		t.Addr = t.brokers[t.self]
	}
	s.hangUp()
	s.self = t.self
	_, err = s.must("DescribeACLs ResourceType=ANY ResourcePatternType=ANY Operation=ANY PermissionType=ANY")
	t.acls = err == nil

	t.beacon = "c" + strings.ToLower(rand.Text()[:10]) + "-beacon"
	if _, err := s.must("CreateTopics TimeoutMillis=30000 Topics=[{Topic=" + t.beacon + " NumPartitions=1 ReplicationFactor=1}]"); err != nil {
		return err
	}
	t.loadCoordinators(s)
	return nil
}

// loadCoordinators has the internal topics made and loaded, if the target has such things.
func (t *Target) loadCoordinators(s *Session) {
	for id := range t.brokers {
		_ = s.poll(func() error { // the scenarios that need an id will report a failure
			_, err := s.mustOn(fmt.Sprint(id, "-own"), "InitProducerID")
			return err
		})
	}
	const keys = 200 // enough to touch most of 50 partitions
	for i := range keys {
		for _, key := range []string{fmt.Sprint("$g", i), fmt.Sprint("$x", i)} {
			if _, err := s.awaitCoordinator(key); err != nil {
				return // the scenarios that need one will say so
			}
		}
	}
}

// Close deletes the topic that Open made.
func (t *Target) Close(ctx context.Context) {
	s := t.newSession(ctx, &Scenario{}, 0)
	s.topics = []string{t.beacon}
	s.Close()
}

// Lacks returns the first need of a scenario that the target does not meet, or "".
func (t *Target) Lacks(s *Scenario) string {
	met := map[string]bool{
		"acls": t.acls, "no-acls": !t.acls, "sasl": t.SASLAddr != "", "alone": t.Disposable, "one-broker": len(t.brokers) == 1,
		"three-brokers": len(t.brokers) == 3 && t.self == 1 && t.brokers[2] != "" && t.brokers[3] != "",
	}
	if i := slices.IndexFunc(s.Needs, func(need string) bool { return !met[need] }); i >= 0 {
		return s.Needs[i]
	}
	return ""
}

// settle waits until every broker has acted on all that the controller has committed. Kafka answers
// an admin request before that. It shows a change as it begins to act on it, hence the second round.
func (s *Session) settle() error {
	t := s.target
	for range 2 {
		t.beaconMu.Lock()
		t.beaconSet++
		level := 1e9 + t.beaconSet
		_, err := s.must(fmt.Sprintf("IncrementalAlterConfigs Resources=[{ResourceType=TOPIC ResourceName=%s Configs=[{Name=retention.ms Value=%d}]}]", t.beacon, level))
		t.beaconMu.Unlock()
		if err != nil {
			time.Sleep(200 * time.Millisecond) // a broker without settings gets a moment instead
			return s.ctx.Err()
		}
		for id := range t.brokers {
			err := s.poll(func() error {
				resp, err := s.mustOn(fmt.Sprint(id, "-own"), "DescribeConfigs Resources=[{ResourceType=TOPIC ResourceName="+t.beacon+" ConfigNames=[retention.ms]}]")
				if err != nil {
					return err
				}
				for _, c := range resp.(*kmsg.DescribeConfigsResponse).Resources[0].Configs {
					if seen, _ := strconv.ParseInt(*c.Value, 10, 64); seen >= level {
						return nil
					}
				}
				return errors.New("the broker is behind the controller")
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// awaitCoordinator returns the coordinator of a group $g... or a transactional id $x..., once it serves.
func (s *Session) awaitCoordinator(key string) (id int32, err error) {
	kind, probe := 0, "Heartbeat Group="+key+" MemberID=$m"
	if strings.HasPrefix(key, "$x") {
		kind, probe = 1, "AddOffsetsToTxn TransactionalID="+key+" Group=$g"
	}
	if _, served := s.target.APIs[kmsg.FindCoordinator]; !served {
		return 0, errNotServed
	}
	err = s.poll(func() error {
		resp, err := s.must(fmt.Sprint("FindCoordinator@2 CoordinatorKey=", key, " CoordinatorType=", kind))
		if err != nil {
			return err
		}
		id = resp.(*kmsg.FindCoordinatorResponse).NodeID
		_, err = s.mustOn(fmt.Sprint(id, "-own"), probe)
		if kerr.IsRetriable(err) {
			return err
		}
		return nil
	})
	return id, err
}
