package telemetry

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

var (
	errTooSoon    = errcode.New(kerr.ThrottlingQuotaExceeded, "The request comes too soon: wait for the push interval to pass.")
	errTerminated = errcode.New(kerr.InvalidRequest, "The client has said that it is closing, so it may push no more.")
	errOutdated   = errcode.New(kerr.UnknownSubscriptionID, "The subscriptions have changed: ask for them again.")
	errCodec      = errcode.New(kerr.UnsupportedCompressionType, "Compress the metrics with gzip, snappy, lz4 or zstd, or not at all.")
	errTooLarge   = errcode.New(kerr.TelemetryTooLarge,
		"The metrics are too large: subscribe to fewer, or raise telemetry.max.bytes or the broker's memory limit.")
)

// connection tells one connection from all others.
type connection struct {
	remote   string
	accepted time.Time
}

// session holds a client instance to its interval. It lasts for one connection and one generation of the subscriptions.
type session struct {
	connection connection
	generation int

	subscribedAt, pushedAt time.Time
	// awaitsPush lets the first push after a subscription come early, since clients choose its time at random.
	awaitsPush bool
	// mustResubscribe says that the last push failed in a way that the client repairs by asking again at once.
	mustResubscribe bool
	terminated      bool
}

// continued returns the session that a request belongs to, which is either s or a new one.
func (s *session) continued(over connection, generation int) session {
	if s.connection == over && s.generation == generation {
		return *s
	}
	return session{connection: over, generation: generation}
}

func (s *session) subscribe(t Terms, now time.Time) error {
	switch {
	case now.Sub(s.subscribedAt) >= t.Interval && now.Sub(s.pushedAt) >= t.Interval:
		s.subscribedAt, s.awaitsPush = now, true
	case !s.mustResubscribe:
		return errTooSoon
	}
	s.mustResubscribe = false
	return nil
}

func (s *session) push(t Terms, p Push, maxBytes int, now time.Time) error {
	err := s.checkPush(t, p, maxBytes, now)
	s.mustResubscribe = errors.Is(err, errOutdated) || errors.Is(err, errCodec)
	s.terminated = p.Terminating
	return err
}

// checkPush makes its checks in Kafka's order. A push that is on time uses up its interval even if it fails later checks.
func (s *session) checkPush(t Terms, p Push, maxBytes int, now time.Time) error {
	switch {
	case s.terminated:
		return errTerminated
	case s.awaitsPush || now.Sub(s.pushedAt) >= t.Interval:
		s.pushedAt, s.awaitsPush = now, false
	case !p.Terminating:
		return errTooSoon
	}
	switch {
	case p.SubscriptionID != t.ID:
		return errOutdated
	case p.Codec < record.None || p.Codec > record.Zstd:
		return errCodec
	case len(p.Metrics) > maxBytes:
		return errTooLarge
	}
	return nil
}
