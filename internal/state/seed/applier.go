package seed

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
)

const (
	// requestMillis is how long a broker may wait for the controller or its followers. Then it is asked again.
	requestMillis = 5000
	// reportAfter is longer than any wait in a cluster that is in good order.
	reportAfter = 3 * time.Second
)

// Cluster is what a seed needs of the brokers.
type Cluster interface {
	// Metadata returns an image that holds the outcome of every request answered so far.
	Metadata() *metadata.Image
	// Ask has a broker, or with NoNode any, answer a request with every right.
	Ask(ctx context.Context, broker ids.Node, req kmsg.Request) (kmsg.Response, error)
}

// Applier is a seed and the cluster that it is for.
type Applier struct {
	Seed    *Seed
	Cluster Cluster
	// Config gives the brokers' defaults.
	Config *config.Node
	// Brokers are those of this process, which alone can be asked.
	Brokers []ids.Node
	Logger  *slog.Logger
	// FirstCredentials are those that the cluster was founded with, and that its nodes may log in with.
	FirstCredentials metadata.Credentials
	// Gate is new, and for the same seed.
	Gate *Gate

	beds []*bed
}

// call is a request, and the broker that must get it.
type call struct {
	broker ids.Node
	req    kmsg.Request
}

// toAny returns the call for a request, or none if the request has no items.
func toAny(req kmsg.Request, items int) []call {
	if items == 0 {
		return nil
	}
	return []call{{ids.NoNode, req}}
}

// pending is why a step is not done yet. It passes by itself, or with another try.
type pending struct{ error }

// persist tries a step until it is no longer pending, and logs a long wait.
func (p *Applier) persist(ctx context.Context, try func() error) error {
	pace, began, reported := backoff.New(200*time.Microsecond, 100*time.Millisecond), time.Now(), false
	for {
		err := try()
		if _, again := errors.AsType[pending](err); !again {
			return err
		}
		if !reported && time.Since(began) > reportAfter {
			p.Logger.Warn("the seed is waiting", "reason", err)
			reported = true
		}
		if !pace.Sleep(ctx) {
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
	}
}

// converge makes the calls that plan derives from the metadata, until it derives none. So an answer
// that is lost, or another process that does the same, needs no care of its own.
func (p *Applier) converge(ctx context.Context, plan func(*metadata.Image) []call) error {
	calls := plan(p.Cluster.Metadata())
	return p.persist(ctx, func() error {
		for _, c := range calls {
			if _, err := p.ask(ctx, c); err != nil {
				calls = plan(p.Cluster.Metadata())
				return err
			}
		}
		if len(calls) > 0 {
			calls = plan(p.Cluster.Metadata())
		}
		if len(calls) > 0 {
			return pending{fmt.Errorf("%s has yet to take effect", kmsg.NameForKey(calls[0].req.Key()))}
		}
		return nil
	})
}

// ask makes a call, and fails if any item of it is refused. It returns the answer, if there is one, even then.
func (p *Applier) ask(ctx context.Context, c call) (kmsg.Response, error) {
	resp, err := p.Cluster.Ask(ctx, c.broker, c.req)
	if err != nil {
		return nil, pending{err} // the broker is down, and may be started again
	}
	for _, o := range outcomes(resp) {
		switch code := kerr.TypedErrorForCode(o.code); code {
		case nil, kerr.TopicAlreadyExists, kerr.ElectionNotNeeded:
		default:
			err := fmt.Errorf("%s was answered with %s", kmsg.NameForKey(c.req.Key()), code.Message)
			if o.message != nil {
				err = fmt.Errorf("%w: %s", err, *o.message)
			}
			if code.Retriable {
				err = pending{err}
			}
			return resp, err
		}
	}
	return resp, nil
}

// outcome is the answer to one item of a request.
type outcome struct {
	code    int16
	message *string
}

func outcomes(resp kmsg.Response) (all []outcome) {
	add := func(code int16, message *string) { all = append(all, outcome{code, message}) }
	switch resp := resp.(type) {
	case *kmsg.CreateTopicsResponse:
		for _, t := range resp.Topics {
			add(t.ErrorCode, t.ErrorMessage)
		}
	case *kmsg.DeleteTopicsResponse:
		for _, t := range resp.Topics {
			add(t.ErrorCode, t.ErrorMessage)
		}
	case *kmsg.CreatePartitionsResponse:
		for _, t := range resp.Topics {
			add(t.ErrorCode, t.ErrorMessage)
		}
	case *kmsg.IncrementalAlterConfigsResponse:
		for _, r := range resp.Resources {
			add(r.ErrorCode, r.ErrorMessage)
		}
	case *kmsg.AlterUserSCRAMCredentialsResponse:
		for _, r := range resp.Results {
			add(r.ErrorCode, r.ErrorMessage)
		}
	case *kmsg.CreateACLsResponse:
		for _, r := range resp.Results {
			add(r.ErrorCode, r.ErrorMessage)
		}
	case *kmsg.DeleteACLsResponse:
		for _, r := range resp.Results {
			add(r.ErrorCode, r.ErrorMessage)
		}
	case *kmsg.AlterClientQuotasResponse:
		for _, e := range resp.Entries {
			add(e.ErrorCode, e.ErrorMessage)
		}
	case *kmsg.UpdateFeaturesResponse:
		add(resp.ErrorCode, resp.ErrorMessage)
	case *kmsg.AlterPartitionAssignmentsResponse:
		add(resp.ErrorCode, resp.ErrorMessage)
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				add(p.ErrorCode, p.ErrorMessage)
			}
		}
	case *kmsg.ElectLeadersResponse:
		add(resp.ErrorCode, nil)
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				add(p.ErrorCode, p.ErrorMessage)
			}
		}
	case *kmsg.ListOffsetsResponse:
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				add(p.ErrorCode, nil)
			}
		}
	case *kmsg.ProduceResponse:
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				add(p.ErrorCode, p.ErrorMessage)
			}
		}
	}
	return all
}
