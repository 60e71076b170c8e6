package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/admin"
)

// glance is how long a description waits for a broker before it does without that one's answer.
const glance = 2 * time.Second

// A session is a command's flags and streams, and a client that has reached the cluster.
type session struct {
	*Connection
	Streams
	options []kgo.Opt
	client  *kgo.Client // its only seed is the bootstrap server that answered first
	kadm    *kadm.Client
}

// connect tries all bootstrap servers at once.
func connect(ctx context.Context, c *Connection, streams Streams) (*session, error) {
	options, err := c.clientOptions()
	if err != nil {
		return nil, err
	}
	s := &session{Connection: c, Streams: streams, options: options}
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
				first.Do(func() { s.client, client = client, nil })
				cancel()
			}
			if client != nil {
				client.Close()
			}
		})
	}
	attempts.Wait()
	if s.client == nil {
		return nil, failures[0]
	}
	s.kadm = kadm.NewClient(s.client)
	s.kadm.SetTimeoutMillis(s.timeoutMillis())
	return s, nil
}

// greet tries only once for kserve's commands, since a mistake in an address does not go away by
// waiting. A tool goes on until ctx ends or the broker refuses it, as jobs start beside their broker.
func (s *session) greet(ctx context.Context, client *kgo.Client, addr string, waiting *sync.Once) (failure error) {
	start := time.Now()
	_ = await(ctx, func() (bool, error) { // the last failure says more than the timeout
		err := ping(ctx, client.SeedBrokers()[0])
		if err == nil {
			failure = nil
			return true, nil
		}
		if failure == nil || ctx.Err() == nil {
			failure = s.explainFirstContact(addr, err)
		}
		final := !s.tool || isRejection(err)
		if !final && ctx.Err() == nil && time.Since(start) > glance {
			waiting.Do(func() { s.note(fmt.Sprintf("Waiting up to %s: %s", s.Timeout, failure)) })
		}
		return final, nil
	})
	return failure
}

// silent returns the same session without a stdout, for a tool that runs a command for its effect.
func (s *session) silent() *session {
	quiet := *s
	quiet.Out = io.Discard
	return &quiet
}

// ping sends the cheapest request that needs a login.
func ping(ctx context.Context, broker *kgo.Broker) error {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{}
	_, err := broker.Request(ctx, req)
	return err
}

func (s *session) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(s.options, options, s.extra)...)
}

func (s *session) cluster() admin.Client { return admin.Client{Client: s.client} }

// change sends a request to the controller, which may take up to --timeout over it.
func (s *session) change(ctx context.Context, req kmsg.Request) error {
	if timed, ok := req.(kmsg.SetTimeoutRequest); ok {
		timed.SetTimeout(s.timeoutMillis())
	}
	return admin.Apply(ctx, s.cluster(), ids.NoNode, req)
}

func (s *session) timeoutMillis() int32 { return int32(min(s.Timeout, time.Hour).Milliseconds()) }

// step limits one exchange with the cluster to --timeout.
func (s *session) step(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, s.Timeout)
}

// note tells the user something that is no part of the result.
func (s *session) note(text string) { fmt.Fprintln(s.Err, printable(text)) }

// await polls until done reports true or fails, or ctx ends.
func await(ctx context.Context, done func() (bool, error)) error {
	return admin.Retry(ctx, backoff.New(pollInterval/5, time.Second), done)
}

func interrupted(ctx context.Context) bool { return errors.Is(ctx.Err(), context.Canceled) }
