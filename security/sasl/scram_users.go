package sasl

import (
	"crypto/rand"
	"sync"

	"github.com/xdg-go/stringprep"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

const (
	// staticIterations is the least that clients accept, and what Kafka's tools choose.
	staticIterations = 4096
	saltBytes        = 24
)

// scramUsers finds the credentials for one SCRAM mechanism.
type scramUsers struct {
	name   string
	scram  metadata.Scram
	static map[string]func() []metadata.Credential // each derives its result once, when first needed
	stored func() metadata.Credentials
	// saltKey derives the salt for every name without a stored credential. That salt stays the same while the node
	// runs, so a client cannot tell from two attempts whether a user exists.
	saltKey []byte
}

func newScramUsers(name string, users config.Users, stored func() metadata.Credentials) *scramUsers {
	u := &scramUsers{name: name, scram: metadata.ScramNamed(name), static: map[string]func() []metadata.Credential{},
		stored: stored, saltKey: []byte(rand.Text())}
	for user, passwords := range users {
		u.static[user] = sync.OnceValue(func() []metadata.Credential { return u.derive(user, passwords) })
	}
	return u
}

func (u *scramUsers) salt(user string) []byte { return u.scram.MAC(u.saltKey, user)[:saltBytes] }

// challenge returns what a client needs to salt its password, whether or not the user exists.
func (u *scramUsers) challenge(user string) (salt []byte, iterations int32) {
	salt = u.salt(user)
	if c, ok := u.stored().Get(metadata.CredentialID{User: user, Mechanism: u.scram}); ok && u.static[user] == nil {
		return c.Salt, c.Iterations
	}
	return salt, staticIterations
}

// credentials returns those with which a user may log in now. A static user hides a stored one.
func (u *scramUsers) credentials(user string) []metadata.Credential {
	if derived := u.static[user]; derived != nil {
		return derived()
	}
	if c, ok := u.stored().Get(metadata.CredentialID{User: user, Mechanism: u.scram}); ok {
		return []metadata.Credential{c}
	}
	return nil
}

// derive covers two forms of each password: Java and librdkafka hash it as it is, while other
// clients first normalize it with SASLprep, as RFC 5802 asks.
func (u *scramUsers) derive(user string, passwords []string) (credentials []metadata.Credential) {
	salt := u.salt(user)
	for _, password := range passwords {
		forms := []string{password}
		if prepared, err := stringprep.SASLprep.Prepare(password); err == nil && prepared != password && prepared != "" {
			forms = append(forms, prepared)
		}
		for _, form := range forms {
			salted := u.scram.Salt(form, salt, staticIterations)
			credentials = append(credentials, u.scram.Credential(salted, salt, staticIterations))
		}
	}
	return credentials
}
