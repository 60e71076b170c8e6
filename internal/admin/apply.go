package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/protocol"
)

// Refusal is an error code with which a broker has answered. It wraps the code.
type Refusal struct {
	Code *kerr.Error
	// Message is the broker's own explanation, which says more than the code's. It may be empty.
	Message string
	// Topic is set by [Apply] if the response names one, so that a caller who has named several can tell which one was refused.
	Topic string
}

func (r Refusal) Unwrap() error { return r.Code }

func (r Refusal) Error() string {
	if r.Message == "" {
		return r.Code.Error()
	}
	return strings.TrimSuffix(r.Message, ".") + " (" + r.Code.Message + ")"
}

// Refused returns the [Refusal] in the fields of a response, or nil if the code is 0.
func Refused(code int16, message *string) error {
	if code == 0 {
		return nil
	}
	return Refusal{Code: kerr.TypedErrorForCode(code), Message: orEmpty(message)}
}

// Apply sends a request that changes something, once. It returns a [Refusal] for the first item that has an error
// code other than the harmless ones. After any other error, the change may or may not have been made.
func Apply(ctx context.Context, t Transport, broker ids.Node, req kmsg.Request, harmless ...*kerr.Error) error {
	resp, err := t.Ask(ctx, broker, req)
	if err != nil {
		return err
	}
	for e := range protocol.Errors(resp) {
		if code := kerr.TypedErrorForCode(e.Code); !slices.Contains(harmless, code) {
			return Refusal{Code: code, Message: e.Message, Topic: e.Topic}
		}
	}
	return nil
}
