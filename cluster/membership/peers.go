package membership

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
)

// registrationWait is how long a request waits for this broker to learn of its sender's registration.
const registrationWait = time.Second

// AdmitPeer reports whether a request comes from the registered run of a broker of this cluster, and is addressed to
// this run. A copy of the cluster starts with the original's addresses in its metadata, so its followers and
// coordinators may call the original's brokers, which must refuse them.
func (m *Member) AdmitPeer(ctx context.Context, c *protocol.Call, peer *protocol.Peer) bool {
	if peer.To != [16]byte{} && peer.To != m.Registration.Broker.Incarnation {
		return false // The sender means an earlier run of this broker, or a broker of another cluster.
	}
	if isRegistered(m.Image(), peer) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, registrationWait)
	defer cancel()
	if m.Await(ctx, func(image *metadata.Image) bool { return isRegistered(image, peer) }) == nil {
		return true
	}
	c.Warn("refusing a request of a broker", slog.String("cause", fmt.Sprintf("the sender is not the process that is registered "+
		"as broker %d: it belongs to a copy of this cluster, or this broker is cut off from the controller", peer.ID)))
	return false
}

// isRegistered reports whether the peer's incarnation is the one registered in the image. A peer that sends no
// incarnation is accepted only while its broker may run a release of format 1, which sends none.
func isRegistered(image *metadata.Image, peer *protocol.Peer) bool {
	b := image.Broker(ids.Node(peer.ID))
	switch {
	case b == nil:
		return false
	case peer.From == [16]byte{}:
		return image.Format() == metadata.Format1 && b.Support.Format() == metadata.Format1
	}
	return peer.From == b.Incarnation
}
