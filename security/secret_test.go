package security_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestAGuessIsNoProofOfTheSecret(t *testing.T) {
	sim.Run(t, secured(), func(t *testing.T, c *sim.Cluster) {
		nonce := strings.Repeat("n", 32)
		for _, proof := range []string{"", nonce} {
			conn := dial(t, c)
			conn.handshake(1, "KSERVE-NODE", nil)
			conn.authenticate(nonce, nil)
			if answer := conn.authenticate(proof, kerr.SaslAuthenticationFailed).SASLAuthBytes; len(answer) > 0 {
				t.Errorf("a stranger was given %x", answer)
			}
			conn.wantServed(false)
		}
	})
}
