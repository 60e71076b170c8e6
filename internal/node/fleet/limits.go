package fleet

import (
	"net"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/node/limits"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

// shareLimits gives each node its part of what the process may use.
func (f *Fleet) shareLimits() (err error) {
	layout := limits.Layout{Nodes: len(f.nodes), MultiProcess: !f.wholeCluster, Tiered: f.opts.Config.Tier.Store.URL != ""}
	for _, n := range f.nodes {
		if n.config.IsBroker {
			layout.Brokers++
		}
		if n.config.QuorumAddr != "" {
			layout.Voters++
		}
	}
	f.shares, err = f.opts.Limits.Share(layout)
	if err != nil {
		return err
	}
	for _, n := range f.nodes {
		n.config.Within(f.shares.Node)
	}
	if memory := f.shares.Node.Memory; memory > 0 {
		f.codecs = record.NewCodecsWithin(int64(memory * config.Memory(layout.Brokers)))
	}
	return nil
}

// limited bounds a listener's connections, unless most is 0.
func (f *Fleet) limited(l net.Listener, most int) net.Listener {
	if most == 0 {
		return l
	}
	return protocol.Limited(l, most, f.shares.Node.Remedy, f.logger)
}
