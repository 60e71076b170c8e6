package cli

import (
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// retries notes why franz-go has sent a round's records again. The client retries without telling its caller, who would
// otherwise see only a timeout.
type retries struct {
	// hangUps counts the produce requests at which a broker has closed the connection, which is its only answer to a request
	// that is too large.
	hangUps atomic.Int32
	// lastError is the last error code that a broker has answered with, as text.
	lastError atomic.Pointer[string]
}

func (r *retries) reset() {
	r.hangUps.Store(0)
	r.lastError.Store(nil)
}

// OnBrokerE2E implements [kgo.HookBrokerE2E].
func (r *retries) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, exchange kgo.BrokerE2E) {
	if key == kmsg.Produce.Int16() && isHangUp(exchange.Err()) {
		r.hangUps.Add(1)
	}
}

// Level implements [kgo.Logger]. No hook sees the error code of a batch that is retried; only the debug log has it.
func (*retries) Level() kgo.LogLevel { return kgo.LogLevelDebug }

// Log implements [kgo.Logger]. A produce response is logged as text with a part like retrying@OFFSET,COUNT(ERROR)} for each
// batch that is retried. An error that keeps the client from sending at all, such as a missing leader, is logged as a value.
func (r *retries) Log(_ kgo.LogLevel, _ string, keysAndValues ...any) {
	for _, value := range keysAndValues {
		switch value := value.(type) {
		case *kerr.Error:
			r.lastError.Store(new(value.Error()))
		case string:
			if _, batch, retried := strings.Cut(value, "retrying@"); retried {
				_, rest, _ := strings.Cut(batch, "(")
				cause, _, _ := strings.Cut(rest, ")}")
				r.lastError.Store(&cause)
			}
		}
	}
}
