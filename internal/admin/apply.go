package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
)

// Refusal is an error code with which a broker has answered. It wraps the code.
type Refusal struct {
	Code *kerr.Error
	// Message is the broker's own explanation, which says more than the code's. It may be empty.
	Message string
	// Topic is set for an item of CreatePartitions, so that a caller who has named several can tell which one was refused.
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
	for _, item := range outcomes(resp) {
		if item.Code != nil && !slices.Contains(harmless, item.Code) {
			return item
		}
	}
	return nil
}

// outcomes lists the answer to each item of a request. An item that has succeeded has a nil Code.
func outcomes(resp kmsg.Response) (all []Refusal) {
	add := func(code int16, message *string) {
		all = append(all, Refusal{Code: kerr.TypedErrorForCode(code), Message: orEmpty(message)})
	}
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
			all = append(all, Refusal{kerr.TypedErrorForCode(t.ErrorCode), orEmpty(t.ErrorMessage), t.Topic})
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
	case *kmsg.OffsetCommitResponse:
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
	default:
		panic("admin: Apply cannot read the error codes of " + kmsg.NameForKey(resp.Key()))
	}
	return all
}
