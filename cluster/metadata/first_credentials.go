package metadata

import (
	"crypto/pbkdf2"
	"crypto/rand"

	"github.com/kserve-broker/kserve/config"
)

// ScramNamed returns the mechanism for one of SCRAM's two names.
func ScramNamed(mechanism string) Scram {
	if mechanism == config.ScramSHA512 {
		return ScramSHA512
	}
	return ScramSHA256
}

// Salt is SaltedPassword in RFC 5802.
func (s Scram) Salt(password string, salt []byte, iterations int32) []byte {
	salted, err := pbkdf2.Key(s.Hash, password, salt, int(iterations), s.Hash().Size())
	if err != nil {
		panic("metadata: " + err.Error()) // only for a length or a hash that is not ours
	}
	return salted
}

// FirstCredentials returns the credentials that a cluster starts with if this node is its first controller.
func FirstCredentials(node *config.Node) (all Credentials) {
	for _, login := range node.FirstLogins() {
		scram, salt := ScramNamed(login.Mechanism), []byte(rand.Text())
		salted := scram.Salt(login.Password, salt, config.MinScramIterations)
		all = all.with(CredentialID{login.User, scram}, scram.Credential(salted, salt, config.MinScramIterations))
	}
	for _, c := range node.Security.FormatCredentials {
		all = all.with(CredentialID{c.User, ScramNamed(c.Mechanism)}, Credential{c.Iterations, c.Salt, c.StoredKey, c.ServerKey})
	}
	return all
}
