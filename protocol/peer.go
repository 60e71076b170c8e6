package protocol

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// PeerClientPrefix starts the client id of a broker that calls another. Its requests draw on a budget of
// their own, so that clients cannot starve the replication that their produces wait for.
const PeerClientPrefix = "kserve-peer-"

// Peer is what a broker that calls another says in its client id. Incarnations are drawn at each start, so
// a copy of a cluster, which has all of its original's ids and addresses, still has other incarnations.
type Peer struct {
	ID int32
	// From is the caller's incarnation, and To that of the broker which it means to reach. A release of
	// format 1 states neither, which leaves them zero.
	From, To [16]byte
}

// ClientID encodes the peer as a client id.
func (p Peer) ClientID() string {
	return fmt.Sprintf("%s%d/%x%x", PeerClientPrefix, p.ID, p.From, p.To)
}

// parsePeer reads a client id. If it is a broker's, the name is the part without the incarnations.
func parsePeer(clientID string) (peer *Peer, name string) {
	name, digits, _ := strings.Cut(clientID, "/")
	number, prefixed := strings.CutPrefix(name, PeerClientPrefix)
	id, err := strconv.ParseInt(number, 10, 32)
	if !prefixed || err != nil {
		return nil, clientID
	}
	peer = &Peer{ID: int32(id)}
	if incarnations, err := hex.DecodeString(digits); err == nil && len(incarnations) == 32 {
		peer.From, peer.To = [16]byte(incarnations), [16]byte(incarnations[16:])
	}
	return peer, name
}
