package kerberos

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"
)

const (
	// maxReplays bounds the logins that a node remembers, at some 25 MB. With the usual clock skew of five minutes, it
	// allows 1,600 logins a second.
	maxReplays = 500_000
	// forgetInterval is the least time between two searches for logins to forget.
	forgetInterval = 10 * time.Second
)

// Replays remembers each authenticator for as long as it would be accepted, so that somebody who has recorded a login
// cannot repeat it. The zero value is ready for concurrent use.
type Replays struct {
	mu        sync.Mutex
	validTill map[authenticatorDigest]int64 // in Unix seconds
	forgotAt  time.Time
}

type authenticatorDigest [16]byte

// admit notes an authenticator, or refuses it. It is known by its encrypted form, which only the key's holder can change.
// Its time and its client do not tell it apart: Java's threads can make two in the same microsecond.
func (r *Replays) admit(encrypted []byte, validTill, now time.Time) error {
	sum := sha256.Sum256(encrypted)
	digest := authenticatorDigest(sum[:])
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.forgotAt) >= forgetInterval {
		r.forgotAt = now
		maps.DeleteFunc(r.validTill, func(_ authenticatorDigest, till int64) bool { return till < now.Unix() })
	}
	if _, seen := r.validTill[digest]; seen {
		return errors.New("the authenticator has been used before, so somebody may be repeating a recorded login")
	}
	if len(r.validTill) >= maxReplays {
		return fmt.Errorf("there have been %d Kerberos logins within the clock skew: make the clients keep their connections", maxReplays)
	}
	if len(r.validTill) == 0 {
		r.validTill = map[authenticatorDigest]int64{} // A map that has been large keeps its memory.
	}
	r.validTill[digest] = validTill.Unix()
	return nil
}
