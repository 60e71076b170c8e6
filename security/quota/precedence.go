package quota

import (
	"strings"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// Allowance is one quota as it applies to one client.
type Allowance struct {
	// account is the same for all clients that share the rate. source is the entity that the quota was set for, which
	// may be a default.
	account, source account
	rate            float64
}

type account struct {
	entity metadata.QuotaEntity
	key    metadata.QuotaKey
}

// Find returns the most specific quota with a key that applies to a client, if there is one.
//
// Clients share a rate if they agree in the parts that its entity has: a user's quota covers all of
// that user's client ids together, and a default gives each name a rate of its own.
func Find(quotas metadata.Quotas, key metadata.QuotaKey, principal, clientID string) (Allowance, bool) {
	user := metadata.QuotaName{Present: true, Name: strings.TrimPrefix(principal, "User:")}
	client := metadata.QuotaName{Present: true, Name: clientID}
	byDefault, absent := metadata.QuotaName{Present: true}, metadata.QuotaName{}
	for _, u := range [...]metadata.QuotaName{user, byDefault, absent} {
		for _, c := range [...]metadata.QuotaName{client, byDefault, absent} {
			source := metadata.QuotaEntity{User: u, Client: c}
			rate := quotas.Of(source)[key]
			if rate == 0 {
				continue
			}
			if u.Present {
				u = user
			}
			if c.Present {
				c = client
			}
			return Allowance{account{metadata.QuotaEntity{User: u, Client: c}, key}, account{source, key}, rate}, true
		}
	}
	return Allowance{}, false
}
