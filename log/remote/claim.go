package remote

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/base/objstore"
)

// Owner identifies a period in which one cluster owns its prefix in the store. It is drawn at random, and again at each
// take-over, so that no two owners ever write an object of the same name. Objects uploaded in format 1 have [NoOwner].
type Owner uint64

// NoOwner is the owner below format 2.
const NoOwner Owner = 0

// A Claim is an empty object whose name says who owns a cluster's prefix, and how far that owner's metadata
// has come. Stores cannot compare and swap, so a claim is never replaced: a newer one is put beside it.
type Claim struct {
	Owner Owner
	// Index and Term identify an entry of the owner's metadata log.
	Index uint64
	Term  [16]byte
	// Broker wrote the claim, and lists the claims at least once in each Interval, which is in whole milliseconds.
	Broker   int32
	Interval time.Duration
	// Tentative claims own nothing. They ask an owner that is still running to answer with a newer claim.
	Tentative bool
}

const (
	claimFormat     = "%020d-%020d-%x-%d-%d"
	claimSuffix     = ".claim"
	tentativeSuffix = ".tentative"
)

// ClaimPrefix begins the names of a cluster's claims.
func (p Partition) ClaimPrefix() string { return p.ClusterPrefix() + "claims/" }

// ClaimName returns the name of a claim on the partition's cluster.
func (p Partition) ClaimName(c Claim) string {
	name := p.ClaimPrefix() + fmt.Sprintf(claimFormat, c.Owner, c.Index, c.Term, c.Broker, c.Interval.Milliseconds())
	if c.Tentative {
		return name + tentativeSuffix
	}
	return name + claimSuffix
}

// ParseClaim reads a claim from an object's name. For any other name, including that of an unfinished claim, ok is false.
func ParseClaim(name string) (c Claim, ok bool) {
	var (
		cluster, term []byte
		millis        int64
		suffix        string
		p             Partition
	)
	_, err := fmt.Sscanf(name, "%x/claims/%d-%d-%x-%d-%d%s", &cluster, &c.Owner, &c.Index, &term, &c.Broker, &millis, &suffix)
	copy(p.Cluster[:], cluster)
	copy(c.Term[:], term)
	c.Interval = time.Duration(millis) * time.Millisecond
	c.Tentative = suffix == tentativeSuffix
	return c, err == nil && p.ClaimName(c) == name
}

// Claims lists the claims on the partition's cluster.
func Claims(ctx context.Context, store objstore.Store, p Partition) (claims []Claim, err error) {
	err = store.List(ctx, p.ClaimPrefix(), func(name string) error {
		if c, ok := ParseClaim(name); ok {
			claims = append(claims, c)
		}
		return nil
	})
	return claims, err
}

// PutClaim stores a claim on the partition's cluster.
func PutClaim(ctx context.Context, store objstore.Store, p Partition, c Claim) error {
	return store.Put(ctx, p.ClaimName(c), strings.NewReader(""), 0)
}
