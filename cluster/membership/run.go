package membership

import (
	"crypto/sha256"
	"encoding/hex"
)

// Run returns a public id for this run of the broker. It is a hash of the incarnation, which must stay secret because
// other brokers accept it as proof of identity.
func (m *Member) Run() string {
	sum := sha256.Sum256(m.Registration.Broker.Incarnation[:])
	return hex.EncodeToString(sum[:16])
}
