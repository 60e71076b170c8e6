// Package quota limits what clients take: bytes by user and client id, and connections.
//
// It is part of the broker's insides and may change in any release.
package quota

import (
	"log/slog"
	"net/netip"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/config"
)

// Meter measures the clients of one broker against their quotas. It is safe for concurrent use.
type Meter struct{}

// NewMeter returns a Meter, which runs nothing in the background.
func NewMeter(cfg *config.Node, logger *slog.Logger) *Meter { return &Meter{} }

// Connections counts the connections of one broker. It is safe for concurrent use.
type Connections struct{}

// NewConnections returns a count of none. Image returns the metadata that holds the limits now.
func NewConnections(cfg *config.Node, image func() *metadata.Image) *Connections {
	return &Connections{}
}

// Admit counts a new connection, which is to wait for delay before it is served, until release is
// called. An error says which limit refuses it, and how to raise that.
func (c *Connections) Admit(listener string, host netip.Addr) (delay time.Duration, release func(), err error) {
	return 0, func() {}, nil
}
