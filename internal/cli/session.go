package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/admin"
)

// ShortWait is how long a command waits for an answer that it can do without.
const ShortWait = 2 * time.Second

// A Session is a command's flags and streams, and a client that has reached the cluster.
type Session struct {
	*Connection
	Streams
	options []kgo.Opt
	Client  *kgo.Client // Its only seed is the bootstrap server that answered first.
	Kadm    *kadm.Client
}

// connect tries all bootstrap servers at once, and keeps the client of the first that answers.
func connect(ctx context.Context, c *Connection, streams Streams) (*Session, error) {
	options, err := c.clientOptions()
	if err != nil {
		return nil, err
	}
	s := &Session{Connection: c, Streams: streams, options: options}
	ctx, cancel := s.step(ctx)
	defer cancel()
	var (
		seeds    = c.seeds()
		failures = make([]error, len(seeds))
		attempts sync.WaitGroup
		first    sync.Once
		waiting  sync.Once
	)
	for i, addr := range seeds {
		attempts.Go(func() {
			client, err := s.newClient(kgo.SeedBrokers(addr))
			if err != nil {
				failures[i] = fmt.Errorf("--bootstrap-server must be HOST:PORT: %w", err)
				return
			}
			if err := s.greet(ctx, client, addr, &waiting); err != nil {
				failures[i] = err
			} else {
				first.Do(func() { s.Client, client = client, nil })
				cancel()
			}
			if client != nil {
				client.Close()
			}
		})
	}
	attempts.Wait()
	if s.Client == nil {
		return nil, failures[0]
	}
	s.Kadm = kadm.NewClient(s.Client)
	s.Kadm.SetTimeoutMillis(s.timeoutMillis())
	return s, nil
}

// greet makes the first request to a bootstrap server. kserve's commands try only once, since a mistake in an address does
// not go away by waiting. A tool tries until ctx ends or the broker rejects it, since scripts often start with their broker.
func (s *Session) greet(ctx context.Context, client *kgo.Client, addr string, waiting *sync.Once) (failure error) {
	start := time.Now()
	_ = Await(ctx, func() (bool, error) { // The last failure is reported instead of the timeout.
		err := ping(ctx, client.SeedBrokers()[0])
		if err == nil {
			failure = nil
			return true, nil
		}
		if failure == nil || ctx.Err() == nil {
			failure = s.explainFirstContact(addr, err)
		}
		final := !s.ForTool || isRejection(err)
		if !final && ctx.Err() == nil && time.Since(start) > ShortWait {
			waiting.Do(func() { s.Note(fmt.Sprintf("Waiting up to %s: %s", s.Timeout, failure)) })
		}
		return final, nil
	})
	return failure
}

// ping sends the cheapest request that needs a login.
func ping(ctx context.Context, broker *kgo.Broker) error {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{}
	_, err := broker.Request(ctx, req)
	return err
}

func (s *Session) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(s.options, options, s.ExtraOptions)...)
}

func (s *Session) cluster() admin.Client { return admin.Client{Client: s.Client} }

// Change sends a request to the controller, which may take up to --timeout over it.
func (s *Session) Change(ctx context.Context, req kmsg.Request) error {
	if timed, ok := req.(kmsg.SetTimeoutRequest); ok {
		timed.SetTimeout(s.timeoutMillis())
	}
	return admin.Apply(ctx, s.cluster(), ids.NoNode, req)
}

func (s *Session) timeoutMillis() int32 { return int32(min(s.Timeout, time.Hour).Milliseconds()) }

// step limits one exchange with the cluster to --timeout.
func (s *Session) step(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, s.Timeout)
}

// Note prints a line on stderr, for what is no part of the result.
func (s *Session) Note(text string) { fmt.Fprintln(s.Err, visible.Line(text)) }

// Await polls until done reports true or fails, or ctx ends.
func Await(ctx context.Context, done func() (bool, error)) error {
	return admin.Retry(ctx, backoff.New(pollInterval/5, time.Second), done)
}

func interrupted(ctx context.Context) bool { return errors.Is(ctx.Err(), context.Canceled) }
