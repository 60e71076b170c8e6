package fleet

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/web"
)

// verdictTimeout is how long a caller without a token waits for the process to learn whether it needs one. It spans an election.
const verdictTimeout = 3 * time.Second

// access decides who may use the console, from whether any node of the cluster is secured.
// It implements [web.Security].
type access struct {
	fleet *Fleet
	// secured says that this process's own settings protect something.
	secured bool
	// demanded says that a token is needed whatever the cluster is like.
	demanded     bool
	api, metrics *token
	// caughtUp says that the process has once had all that the quorum had committed.
	caughtUp atomic.Bool
}

// Known implements [web.Security].
func (a *access) Known() web.Verdict {
	if a.secured {
		return securedCluster()
	}
	return verdictOf(a.fleet.Metadata(), a.fleet.Local(), a.fleet.Voters())
}

func securedCluster() web.Verdict {
	return web.Verdict{Access: web.Closed, Reason: "the cluster is secured"}
}

func cannotTell(cause string) web.Verdict {
	return web.Verdict{Access: web.Unknown, Reason: "it cannot tell whether the cluster is secured (" + cause + ")"}
}

// verdictOf gives the verdict of an image, for a process whose own nodes are not secured. Stored ACLs do not count, since they
// restrict nobody unless some node has an authorizer. Stored credentials do count, since the HTTP API can export their keys.
func verdictOf(image *metadata.Image, local, voters []ids.Node) web.Verdict {
	nodes := slices.Clone(voters)
	for _, b := range image.Brokers() {
		nodes = append(nodes, b.ID)
	}
	nodes = slices.DeleteFunc(nodes, func(id ids.Node) bool { return slices.Contains(local, id) })
	first := func(s metadata.Security) int {
		return slices.IndexFunc(nodes, func(id ids.Node) bool { return image.SecurityOf(id) == s })
	}
	switch unstated := first(metadata.Unstated); {
	case first(metadata.Secured) >= 0:
		return securedCluster()
	case image.Credentials.Len() > 0:
		return web.Verdict{Access: web.Closed, Reason: "the cluster stores the credentials of users"}
	case len(voters) == 0:
		return cannotTell("it does not know the voters yet")
	case unstated < 0:
		return web.Verdict{Access: web.Open}
	case image.Index == 0:
		return cannotTell("it has no metadata yet")
	case image.Format() < metadata.Format2:
		return cannotTell("some node is not known to run a release that says so")
	default:
		return cannotTell(fmt.Sprintf("node %d has yet to say so: start it, or remove it", nodes[unstated]))
	}
}

// Current implements [web.Security].
func (a *access) Current(ctx context.Context) web.Verdict {
	switch {
	case a.runsAllVoters(), a.Known().Access == web.Closed:
		return a.Known()
	case a.fleet.Started() != nil:
		return web.Verdict{
			Access: web.NotStarted,
			Reason: "this process is starting or stopping, and cannot tell whether the cluster is secured",
		}
	}
	ctx, cancel := context.WithTimeout(ctx, verdictTimeout)
	defer cancel()
	for pause := backoff.New(time.Millisecond, 100*time.Millisecond); ; {
		verdict := a.confirm(ctx)
		if verdict.Access != web.Unknown || !pause.Sleep(ctx) {
			return verdict
		}
	}
}

// runsAllVoters reports whether the cluster can decide nothing without this process knowing, because it runs all voters.
func (a *access) runsAllVoters() bool {
	f := a.fleet
	return f.wholeCluster || a.caughtUp.Load() && slices.Equal(f.Voters(), f.Local())
}

// confirm makes one attempt to show that an open verdict is not out of date. The process has one node.
func (a *access) confirm(ctx context.Context) web.Verdict {
	// An open verdict also shows that no other node is of format 1, which could not be asked.
	if known := a.Known(); known.Access != web.Open {
		return known
	}
	node := a.fleet.Awake(a.fleet.Local()[0])
	if node == nil {
		verdict := cannotTell("its node is not running")
		verdict.Outage = inspect.ErrNodeDown
		return verdict
	}
	if node.Quorum.CatchUp(ctx) != nil {
		return cannotTell("the metadata quorum does not answer")
	}
	a.caughtUp.Store(true)
	return a.Known()
}

// mayNeedToken reports whether the next request may be refused for want of a token. A node that has its cluster in other
// processes can lose it at any moment.
func (a *access) mayNeedToken() bool {
	return a.demanded || !a.fleet.wholeCluster || a.Known().Access != web.Open
}

// Tokens implements [web.Security]. A cluster that has never needed a token has no file for one.
func (a *access) Tokens() web.Tokens {
	// A fleet that is stopping may have given up its data directory.
	if a.mayNeedToken() && a.fleet.Err() == nil {
		for _, t := range []*token{a.api, a.metrics} {
			t.provide(a.fleet.logger)
		}
	}
	return web.Tokens{API: a.api.get(), Metrics: a.metrics.get()}
}
