package sasl

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// fetchPause is the least time between two fetches, however many unknown keys strangers name.
const fetchPause = time.Second

// keyCache holds an issuer's keys. A login that finds the keys too old, or its own key missing, reads them again.
// Meanwhile other logins use the old keys, or wait if theirs is not among them.
type keyCache struct {
	read   func(context.Context) ([]signingKey, error)
	maxAge time.Duration
	logger *slog.Logger

	mu       sync.Mutex
	keys     []signingKey
	fetched  time.Time     // when keys were read
	tried    time.Time     // when the last fetch ended, well or not
	failure  error         // of the last fetch
	fetching chan struct{} // closed when the running fetch ends; nil if there is none
}

// find returns the keys with an id, or all of them for a token that names none.
func (c *keyCache) find(ctx context.Context, id string) ([]signingKey, error) {
	for {
		c.mu.Lock()
		keys, running, failure := keysNamed(c.keys, id), c.fetching, c.failure
		wanted := len(keys) == 0 || time.Since(c.fetched) >= c.maxAge
		start := wanted && running == nil && time.Since(c.tried) >= fetchPause
		if start {
			c.fetching = make(chan struct{})
		}
		c.mu.Unlock()

		switch {
		case start:
			c.fetch(ctx)
		case len(keys) > 0:
			return keys, nil
		case running != nil:
			select {
			case <-running:
			case <-ctx.Done():
			}
		case failure != nil:
			return nil, fmt.Errorf("the signing keys cannot be read: %w", failure)
		default:
			return nil, fmt.Errorf("the token's key %q is not among the issuer's", clip(id))
		}
		if ctx.Err() != nil {
			return nil, fmt.Errorf("the login ended while the signing keys were read: %w", ctx.Err())
		}
	}
}

func (c *keyCache) fetch(ctx context.Context) {
	// The fetch serves every login, so it must go on if the client that started it leaves.
	keys, err := c.read(context.WithoutCancel(ctx))
	if err != nil {
		c.logger.Warn("cannot read the keys at sasl.oauthbearer.jwks.endpoint.url; any read earlier stay in use", "error", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tried, c.failure = time.Now(), err
	if err == nil {
		c.keys, c.fetched = keys, c.tried
	}
	close(c.fetching)
	c.fetching = nil
}

// keysNamed returns the keys with an id, or with "" all of them.
func keysNamed(keys []signingKey, id string) []signingKey {
	return slices.DeleteFunc(slices.Clone(keys), func(k signingKey) bool { return id != "" && k.id != id })
}
