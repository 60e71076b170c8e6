package metadata

import (
	"crypto/sha256"
	"slices"
	"sort"
	"strings"

	"github.com/kserve-broker/kserve/config"
)

// digestBytes of a name's SHA-256 tell a cluster's users apart.
const digestBytes = 8

// UserDigests is a set of users in little room: the digests of their names, sorted and joined.
type UserDigests string

// DigestUsers returns the set of up to [config.MaxStaticUsers] users. Only the nodes of a single process
// can have more, and they all have the same.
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
