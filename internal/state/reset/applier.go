package reset

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/state"
)

const (
	// requestTimeoutMs is how long a broker may wait for the controller or its followers. After that, the request is
	// sent again.
	requestTimeoutMs = 5000
	// warnAfter is how long a wait lasts before it is logged. A healthy cluster never takes so long.
	warnAfter = 3 * time.Second
)

// Applier brings one cluster to one state. It serves for one Apply or one Reset.
type Applier struct {
	State   *state.State
	Cluster admin.Nodes
	// Config gives the brokers' defaults.
	Config *config.Node
	// Brokers are the brokers of this process. No others can be sent requests.
	Brokers []ids.Node
	Logger  *slog.Logger
	// FirstCredentials are the credentials that the cluster was created with. Its nodes may log in with them.
	FirstCredentials metadata.Credentials
	// InitialLevel gives the level of a feature that the cluster starts with. See [config.Node.InitialLevel].
	InitialLevel func(feature string) (level int16, ok bool)
	// Barrier must have been made for the same state, and not been used by another Applier.
	Barrier *Barrier

	loads []*partitionLoad
}

// call is a request, and the broker that must get it.
type call struct {
	broker ids.Node
	req    kmsg.Request
}

// toAnyBroker returns the call for a request, or none if the request has no items.
func toAnyBroker(req kmsg.Request, items int) []call {
	if items == 0 {
		return nil
	}
	return []call{{ids.NoNode, req}}
}

// retriableError says why a step is not done yet. Its cause goes away by itself, or with another try.
type retriableError struct{ error }

// retry calls try until it returns something other than a retriableError, and logs a long wait.
func (a *Applier) retry(ctx context.Context, try func() error) error {
	var (
		began, reported = time.Now(), false
		waiting         error
	)
	err := admin.Retry(ctx, backoff.New(200*time.Microsecond, 100*time.Millisecond), func() (bool, error) {
		err := try()
		if !errors.As(err, new(retriableError)) {
			waiting = nil
			return true, err
		}
		waiting = err
		if !reported && time.Since(began) > warnAfter {
			a.Logger.Warn("the seed is waiting", "reason", err)
			reported = true
		}
		return false, nil
	})
	if waiting != nil {
		return fmt.Errorf("%w: %w", err, waiting)
	}
	return err
}

// converge makes the calls that plan derives from the metadata, until plan derives none. A lost response therefore
// needs no special handling, and neither does another process that makes the same changes.
func (a *Applier) converge(ctx context.Context, plan func(*metadata.Image) []call) error {
	calls := plan(a.Cluster.Metadata())
	return a.retry(ctx, func() error {
		for _, c := range calls {
			if err := a.send(ctx, c); err != nil {
				calls = plan(a.Cluster.Metadata())
				return err
			}
		}
		if len(calls) > 0 {
			calls = plan(a.Cluster.Metadata())
		}
		if len(calls) > 0 {
			return retriableError{fmt.Errorf("%s has yet to take effect", kmsg.NameForKey(calls[0].req.Key()))}
		}
		return nil
	})
}

// send makes a call, and fails if the broker refuses any item of it.
func (a *Applier) send(ctx context.Context, c call) error {
	if timed, ok := c.req.(kmsg.SetTimeoutRequest); ok {
		timed.SetTimeout(requestTimeoutMs)
	}
	err := admin.Apply(ctx, a.Cluster, c.broker, c.req, kerr.TopicAlreadyExists, kerr.ElectionNotNeeded, kerr.DelegationTokenNotFound)
	return classify(kmsg.Key(c.req.Key()), err)
}

// classify describes the failure of a request, and makes it a retriableError if another try may succeed.
func classify(request kmsg.Key, err error) error {
	refusal, refused := errors.AsType[admin.Refusal](err)
	switch {
	case err == nil:
		return nil
	case !refused:
		return retriableError{err} // The broker is down, and may be started again.
	}
	err = fmt.Errorf("%s was answered with %s", request.Name(), refusal.Code.Message)
	if refusal.Message != "" {
		err = fmt.Errorf("%w: %s", err, refusal.Message)
	}
	if refusal.Code.Retriable {
		return retriableError{err}
	}
	return err
}
