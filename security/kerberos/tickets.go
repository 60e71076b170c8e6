package kerberos

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/kserve-broker/kserve/protocol"
)

// refreshPause is how long a ticket that is still valid is used after an attempt to replace it, so that a KDC that does
// not answer holds up only a few logins.
const refreshPause = time.Minute

// ticket lets a client log in to one service.
type ticket struct {
	sealed     messages.Ticket
	sessionKey types.EncryptionKey
	expires    time.Time
	// refreshAt is when a login first tries to get a new ticket.
	refreshAt time.Time
}

// Tickets gets and keeps an identity's tickets for the brokers. It runs nothing in the background, and is safe for
// concurrent use.
type Tickets struct {
	id     *Identity
	dialer protocol.Dialer

	mu     sync.Mutex
	byHost map[string]ticket // It holds at most one for each broker and voter.
}

// Tickets returns an empty set of tickets, which reaches the KDC through a dialer.
func (id *Identity) Tickets(dialer protocol.Dialer) *Tickets {
	return &Tickets{id: id, dialer: dialer, byHost: map[string]ticket{}}
}

// Initiate starts a login to the service SERVICE/HOST in the identity's realm. While the KDC fails, it uses the
// previous ticket until that expires.
func (t *Tickets) Initiate(ctx context.Context, host string) (*Initiator, error) {
	held, due := t.take(host, time.Now())
	if !due {
		return &Initiator{client: t.id.principal, ticket: held}, nil
	}
	service := principal{[]string{t.id.serviceName, strings.ToLower(host)}, t.id.principal.realm}
	fresh, err := t.id.fetchTicket(ctx, t.dialer, service)
	switch {
	case err == nil:
		held = fresh
		t.mu.Lock()
		t.byHost[host] = fresh
		t.mu.Unlock()
	case !time.Now().Before(held.expires):
		return nil, fmt.Errorf("%s gets no ticket for %s: %w", t.id.principal, service, err)
	}
	return &Initiator{client: t.id.principal, ticket: held}, nil
}

// take returns the ticket for a host, if there is one, and whether the caller is to get a new one.
func (t *Tickets) take(host string, now time.Time) (held ticket, due bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	held = t.byHost[host]
	if !now.Before(held.expires) {
		return held, true
	}
	if now.Before(held.refreshAt) {
		return held, false
	}
	held.refreshAt = now.Add(refreshPause)
	t.byHost[host] = held
	return held, true
}

// Refused makes the next login to a host try to get a new ticket, since the service's key may have changed.
func (t *Tickets) Refused(host string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if held, ok := t.byHost[host]; ok {
		held.refreshAt = time.Time{}
		t.byHost[host] = held
	}
}
