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
)

// glance is how long a description waits for a broker before it does without that one's answer.
const glance = 2 * time.Second

// A session is a command's flags and streams, and a client that has reached the cluster.
type session struct {
	*Connection
	Streams
	options []kgo.Opt
	client  *kgo.Client // its only seed is the bootstrap server that answered first
	admin   *kadm.Client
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
	s.admin = kadm.NewClient(s.client)
	s.admin.SetTimeoutMillis(int32(min(c.Timeout, time.Hour).Milliseconds()))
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

// step limits one exchange with the cluster to --timeout.
func (s *session) step(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, s.Timeout)
}

// note tells the user something that is no part of the result.
func (s *session) note(text string) { fmt.Fprintln(s.Err, printable(text)) }

// await polls until done reports true or fails, or ctx ends.
func await(ctx context.Context, done func() (bool, error)) error {
	for pause := pollInterval / 5; ; pause = min(2*pause, time.Second) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

func interrupted(ctx context.Context) bool { return errors.Is(ctx.Err(), context.Canceled) }
