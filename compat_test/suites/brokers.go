package main

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// protocols begins a layout's setting that maps its listeners to their protocols.
const protocols = "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,"

// A layout is the cluster that a suite expects, in terms that both brokers take.
type layout struct {
	nodes    []node // their ids count from 1
	settings []string
	users    []kadm.UpsertSCRAM
}

// A node's listeners come after one named PLAINTEXT, on a free port, through which brokers replicate.
type node struct {
	listeners []listener
	settings  []string
}

type listener struct{ name, bound, advertised string }

// own has the contract of kafka.Options.Own.
func (l layout) own(n *rig.Node) (moreListeners string, settings []string) {
	advertised := "advertised.listeners=PLAINTEXT://" + n.Addrs[0]
	for _, more := range l.nodes[n.ID-1].listeners {
		moreListeners += "," + more.name + "://" + more.bound
		advertised += "," + more.name + "://" + more.advertised
	}
	return moreListeners, append([]string{advertised}, l.nodes[n.ID-1].settings...)
}

// A broker is an implementation to run the suites on.
type broker struct {
	name    string
	ours    bool                   // a miss fails the command
	locate  func() (string, error) // builds or fetches it
	prepare func(context.Context, layout) (*rig.Cluster, error)
}

var brokers = []broker{
	{name: "kserve", ours: true, locate: kserve.Binary, prepare: prepareKserve},
	{name: "kafka", locate: kafka.Jars, prepare: prepareKafka},
}

func prepareKserve(_ context.Context, l layout) (*rig.Cluster, error) {
	c, err := kserve.Prepare(kserve.Options{Brokers: len(l.nodes), Layout: kserve.Combined, Settings: l.settings})
	if err != nil {
		return nil, err
	}
	for _, n := range c.Nodes {
		listeners, settings := l.own(n)
		n.ReadyLine = "" // it would name the listeners that are added here
		n.Command = append(n.Command, "--listen", "PLAINTEXT://"+n.Addrs[0]+listeners)
		for _, setting := range settings {
			n.Command = append(n.Command, "--set", setting)
		}
	}
	return c, nil
}

func prepareKafka(ctx context.Context, l layout) (*rig.Cluster, error) {
	return kafka.Prepare(ctx, kafka.Options{Brokers: len(l.nodes), Settings: l.settings, Own: l.own})
}
