package metadata

import (
	"crypto/sha256"
	"slices"
	"sort"
	"strings"

	"github.com/kserve-broker/kserve/config"
)

// digestBytes is how much of a name's SHA-256 is kept. It is enough to tell a cluster's users apart.
const digestBytes = 8

// UserDigests is a set of users in little room: the digests of their names, sorted and joined.
type UserDigests string

// DigestUsers returns the set of the users, cut off at [config.MaxStaticUsers]. Only nodes that share one process can
// have more users than that, and those nodes all have the same users.
func DigestUsers(users config.Users) UserDigests {
	var digests []string
	for name := range users {
		digests = append(digests, digestOf(name))
	}
	slices.Sort(digests)
	return UserDigests(strings.Join(digests[:min(len(digests), config.MaxStaticUsers)], ""))
}

// Has reports whether the user is in the set.
func (u UserDigests) Has(user string) bool {
	want := digestOf(user)
	_, found := sort.Find(len(u)/digestBytes, func(i int) int { return strings.Compare(want, string(u[i*digestBytes:][:digestBytes])) })
	return found
}

func digestOf(user string) string {
	sum := sha256.Sum256([]byte(user))
	return string(sum[:digestBytes])
}
