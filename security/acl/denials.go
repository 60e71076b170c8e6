package acl

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

const (
	// Within one denialPeriod, the same denial is logged once, and at most maxDenials are logged in all. One
	// principal gets at most maxDenialsOfUser of those, so that it cannot crowd out the others.
	denialPeriod                 = 10 * time.Second
	maxDenials, maxDenialsOfUser = 50, 10
	// maxLogged bounds each text that the client chose.
	maxLogged = 256
)

// denialLog tells the operator who was denied what, without letting a client flood the log.
type denialLog struct {
	logger *slog.Logger

	mu      sync.Mutex
	since   time.Time
	logged  []denial
	skipped int
}

type denial struct {
	principal, name string
	op              kmsg.ACLOperation
	kind            kmsg.ACLResourceType
}

func (l *denialLog) note(c *protocol.Call, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name, remedy string) {
	c.Explain(causeOf(op, kind, name, remedy))
	skipped, ok := l.shouldLog(denial{c.Principal, name, op, kind}, time.Now())
	if !ok {
		return
	}
	from := slog.Any("host", c.Host)
	if !c.Host.IsValid() {
		from = slog.Any("host", c.Remote)
	}
	l.logger.Warn("a request is not authorized", "principal", c.Principal, from, "client", clip(c.ClientID),
		"operation", op.String(), "resource", kind.String(), "name", clip(name), "reason", remedy, "unlogged", skipped)
}

// causeOf describes a denial for the list of clients.
func causeOf(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name, remedy string) protocol.Cause {
	cause := protocol.Cause{Denied: op.String(), Text: remedy}
	switch kind {
	case kmsg.ACLResourceTypeTopic:
		cause.Code = kerr.TopicAuthorizationFailed.Code
		cause.Topic = name
	case kmsg.ACLResourceTypeGroup:
		cause.Code = kerr.GroupAuthorizationFailed.Code
		cause.Group = name
	case kmsg.ACLResourceTypeTransactionalId:
		cause.Code = kerr.TransactionalIDAuthorizationFailed.Code
		cause.TransactionalID = name
	default:
		cause.Code = kerr.ClusterAuthorizationFailed.Code
	}
	return cause
}

// shouldLog reports whether to log a denial, and how many have gone unlogged since the last.
func (l *denialLog) shouldLog(r denial, now time.Time) (skipped int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.since) >= denialPeriod {
		l.since, l.logged = now, nil
	}
	ofUser := 0
	for _, earlier := range l.logged {
		if earlier.principal == r.principal {
			ofUser++
		}
	}
	if len(l.logged) == maxDenials || ofUser == maxDenialsOfUser || slices.Contains(l.logged, r) {
		l.skipped++
		return 0, false
	}
	l.logged, skipped, l.skipped = append(l.logged, r), l.skipped, 0
	return skipped, true
}

func clip(s string) string { return s[:min(len(s), maxLogged)] }
