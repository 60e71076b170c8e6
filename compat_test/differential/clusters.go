package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
	"github.com/kserve-broker/kserve/compat_test/internal/scenario"
)

// Kafka and kserve get the same settings: one broker that has ACLs and a SASL listener, and three
// that have neither. Nothing here changes an answer from the default's, but for the lower bounds.
var (
	everyBroker = []string{"group.initial.rebalance.delay.ms=0", "offsets.topic.num.partitions=6", "transaction.state.log.num.partitions=6"}
	oneBroker   = slices.Concat(everyBroker, []string{
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
		"sasl.enabled.mechanisms=PLAIN", "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_PLAINTEXT",
		`listener.name.sasl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_alice="pw" user_bob="pw";`,
		"delegation.token.secret.key=differential",
	})
	// The controller's own round of preferred elections would race with those that scenarios ask for.
	// These brokers keep the descriptions of topologies, so that both answers are compared.
	threeBrokers = slices.Concat(everyBroker, []string{
		"auto.leader.rebalance.enable=false",
		"group.streams.topology.description.plugin.class=org.apache.kafka.server.streams.InMemoryTopologyDescriptionPlugin",
	})
)

// clusters are the targets that scenarios choose among, with what runs them if this program does.
type clusters struct {
	targets []*scenario.Target
	rigs    []*rig.Cluster
	opened  []*scenario.Target
}

func (c *clusters) open(ctx context.Context) error {
	for _, t := range c.targets {
		if err := t.Open(ctx); err != nil {
			c.close()
			return err
		}
		c.opened = append(c.opened, t)
	}
	return nil
}

func (c *clusters) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for _, t := range c.opened {
		t.Close(ctx)
	}
	for _, r := range c.rigs {
		_ = r.Close() // it leaves at worst a temporary directory
	}
}

// start runs the two clusters that prepare lays out, or for an older release only the single broker. prepare is given the address
// for SASL, or "".
func start(
	ctx context.Context, release string, prepare func(brokers int, settings []string, sasl string) (*rig.Cluster, error),
) (*clusters, error) {
	ports, err := rig.NewCluster()
	if err != nil {
		return nil, err
	}
	c := &clusters{rigs: []*rig.Cluster{ports}}
	sasl, err := ports.ReservePorts(1)
	add := func(brokers int, settings []string, sasl string) error {
		r, err := prepare(brokers, settings, sasl)
		if err != nil {
			return err
		}
		c.rigs = append(c.rigs, r)
		c.targets = append(c.targets, &scenario.Target{Addr: r.Addrs()[0], SASLAddr: sasl, Disposable: true, Older: release != ""})
		ctx, cancel := context.WithTimeout(ctx, rig.Patience)
		defer cancel()
		if err := r.Start(ctx); err != nil {
			return fmt.Errorf("%w\n%s", err, r.Logs())
		}
		return nil
	}
	if err == nil {
		err = add(1, oneBroker, sasl[0])
	}
	if err == nil && release == "" {
		err = add(3, threeBrokers, "")
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, c.open(ctx)
}

func startKserve(ctx context.Context) (*clusters, error) { return startKserveAs(ctx, "") }

// startKserveAs has kserve act as a release, unless that is "".
func startKserveAs(ctx context.Context, release string) (*clusters, error) {
	return start(ctx, release, func(brokers int, settings []string, sasl string) (*rig.Cluster, error) {
		if release != "" {
			settings = append(slices.Clone(settings), "kafka.version="+release)
		}
		// As Kafka's nodes, each is a process and a voter, and none has a secret to know the others by.
		c, err := kserve.Prepare(kserve.Options{Brokers: brokers, Layout: kserve.Combined, Settings: settings})
		if err == nil && sasl != "" {
			n := c.Node(1)
			n.Command = append(n.Command, "--listen", "PLAINTEXT://"+n.Addrs[0]+",SASL://"+sasl)
		}
		return c, err
	})
}

// startKafka starts Apache Kafka, unless running names one. The release is that of [kafka.Options].
func startKafka(ctx context.Context, running, release string) (*clusters, error) {
	if running == "" {
		return start(ctx, release, func(brokers int, settings []string, sasl string) (*rig.Cluster, error) {
			o := kafka.Options{Brokers: brokers, Settings: append([]string{"controller.quorum.append.linger.ms=0"}, settings...)}
			o.Release = release
			if sasl != "" {
				o.MoreListeners = ",SASL://" + sasl
			}
			return kafka.Prepare(ctx, o)
		})
	}
	addrs := strings.Split(running, ",")
	if len(addrs) != 3 {
		return nil, errors.New("-kafka takes three addresses with commas between them")
	}
	c := &clusters{targets: []*scenario.Target{{Addr: addrs[0], SASLAddr: addrs[1], Disposable: true}, {Addr: addrs[2], Disposable: true}}}
	return c, c.open(ctx)
}
