// Package zookeeper finds out whether several brokers were meant to form one cluster through the
// ZooKeeper that their settings name. kserve keeps nothing there, and would run each as a cluster of
// its own. So a broker holds one ephemeral node while it runs, and a second one finds that node taken.
package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/protocol"
)

const (
	// startWait is how long a start waits for a ZooKeeper that neither answers nor refuses.
	startWait = 250 * time.Millisecond
	// doubtWait is how long it waits if the broker looks like one of several. ZooKeeper may be starting too.
	doubtWait = 10 * time.Second
	// pollInterval is the pause between reads of the ephemeral node, which also keep the session alive.
	pollInterval = time.Second
	// A ZooKeeper that cannot be reached is tried again after a pause that grows from firstRetry to lastRetry.
	firstRetry, lastRetry = 100 * time.Millisecond, 2 * time.Second
)

// ErrNotAlone means that the broker must not run as a cluster of its own.
var ErrNotAlone = errors.New("this broker is one of several")

// Claim is a broker's claim to be the only one that uses a ZooKeeper.
type Claim struct {
	Dialer protocol.Dialer
	// Connect is zookeeper.connect: HOST[:PORT],...[/CHROOT].
	Connect string
	// Broker describes the broker, so that it differs from any other that runs at the same time.
	Broker string
	// Doubt, if set, is why the broker looks like one of several. It then starts only once it holds the ephemeral node.
	Doubt string
}

// Hold keeps the claim until ctx ends, and then returns nil. It closes mayStart once the broker may
// serve, which does not wait for a ZooKeeper that is absent. Before or after that, it may fail with [ErrNotAlone].
func (c Claim) Hold(ctx context.Context, mayStart chan<- struct{}) error {
	addrs, path := parseConnect(c.Connect)
	h := &holder{Claim: c, path: path, mayStart: mayStart}
	giveUp, retry := time.Now().Add(doubtWait), backoff.New(firstRetry, lastRetry)
	for {
		var err error
		for _, addr := range addrs {
			err = h.holdAt(ctx, addr)
			if errors.Is(err, ErrNotAlone) {
				return err
			}
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case c.Doubt == "":
			h.start()
		case h.mayStart != nil && time.Now().After(giveUp):
			return fmt.Errorf("%w, it seems: %s, and ZooKeeper cannot be asked (%w)", ErrNotAlone, c.Doubt, err)
		}
		if !retry.Sleep(ctx) {
			return nil
		}
	}
}

type holder struct {
	Claim
	path     string
	mayStart chan<- struct{} // nil once it is closed
}

func (h *holder) start() {
	if h.mayStart != nil {
		close(h.mayStart)
		h.mayStart = nil
	}
}

// holdAt keeps the claim through one server, until that fails.
func (h *holder) holdAt(ctx context.Context, addr string) error {
	patience := sessionTimeout
	if h.mayStart != nil && h.Doubt == "" {
		patience = startWait
	}
	opening, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s, err := openSession(opening, h.Dialer, addr)
	if err != nil {
		return err
	}
	defer s.close(ctx)

	// A broker that was killed leaves its node for a session timeout and a tick, which is at most half of one.
	var rival string
	var outlived time.Time
	for pace := backoff.New(pollInterval, pollInterval); ; {
		owner, err := h.owner(ctx, s)
		switch {
		case err != nil:
			return err
		case owner == h.Broker:
			rival = ""
			h.start()
		case owner != rival:
			rival, outlived = owner, time.Now().Add(2*s.timeout)
		case rival != "" && time.Now().After(outlived):
			return fmt.Errorf("%w: %q uses the ZooKeeper at %s too", ErrNotAlone, rival, addr)
		}
		if !pace.Sleep(ctx) {
			return ctx.Err()
		}
	}
}

// owner takes the node if it is free, and returns the broker that has it, or "" if that is not known yet.
func (h *holder) owner(ctx context.Context, s *session) (string, error) {
	owner, err := s.read(ctx, h.path)
	if !errors.Is(err, errNoNode) {
		return owner, err
	}
	err = s.create(ctx, h.path, h.Broker)
	if errors.Is(err, errNodeExists) {
		return "", nil
	}
	return h.Broker, err
}

// parseConnect returns the servers, and the node's path. Each chroot is another cluster and has a node
// of its own. The node is at the root, so that no persistent parent has to be created.
func parseConnect(connect string) (addrs []string, path string) {
	servers, chroot, _ := strings.Cut(connect, "/")
	for server := range strings.SplitSeq(servers, ",") {
		server = strings.TrimSpace(server)
		if _, _, err := net.SplitHostPort(server); err != nil {
			server += ":2181"
		}
		addrs = append(addrs, server)
	}
	path = "/kserve"
	if chroot != "" {
		path += "-" + url.PathEscape(chroot)
	}
	return addrs, path
}
