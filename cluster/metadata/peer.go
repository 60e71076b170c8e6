package metadata

import (
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/protocol"
)

// PeerClientID returns the client id for requests from one broker to another. It carries both incarnations, so that
// the receiver can refuse a request from, or for, another process.
func (im *Image) PeerClientID(from ids.Node, to *Broker) string {
	peer := protocol.Peer{ID: int32(from), To: to.Incarnation}
	if self := im.Broker(from); self != nil {
		peer.From = self.Incarnation
	}
	return peer.ClientID()
}
