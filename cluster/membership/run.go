package membership

import (
	"crypto/sha256"
	"encoding/hex"
)

// Run returns an id that this run of the broker alone answers with. Anybody may learn it: it does not
// give away the incarnation that it is made from.
func (m *Member) Run() string {
	sum := sha256.Sum256(m.Registration.Broker.Incarnation[:])
	return hex.EncodeToString(sum[:16])
}
