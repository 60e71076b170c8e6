package metadata

import (
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/protocol"
)

// PeerClientID returns the client id with which one broker of the image calls a run of another.
func (im *Image) PeerClientID(from ids.Node, to *Broker) string {
	peer := protocol.Peer{ID: int32(from), To: to.Incarnation}
	if self := im.Broker(from); self != nil {
		peer.From = self.Incarnation
	}
	return peer.ClientID()
}
