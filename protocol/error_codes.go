package protocol

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ErrorCodes is a set of error codes that needs no allocation. It has room for more than any response of a broker holds.
type ErrorCodes struct {
	list [16]int16
	n    int
}

// List returns the codes in the order in which they were found.
func (c *ErrorCodes) List() []int16 { return c.list[:c.n] }

func (c *ErrorCodes) add(code int16) {
	if code != 0 && c.n < len(c.list) && !slices.Contains(c.list[:c.n], code) {
		c.list[c.n] = code
		c.n++
	}
}

// ErrorCodesOf returns the distinct codes of what [Errors] yields, and none for a nil response. It is meant to be called for
// every response, so it reads the frequent and the long ones without reflection. A test holds those cases to Errors.
func ErrorCodesOf(resp kmsg.Response) (c ErrorCodes) {
	switch r := resp.(type) {
	case nil:
	case *kmsg.ProduceResponse:
		for i := range r.Topics {
			for j := range r.Topics[i].Partitions {
				c.add(r.Topics[i].Partitions[j].ErrorCode)
			}
		}
	case *kmsg.FetchResponse:
		c.add(r.ErrorCode)
		for i := range r.Topics {
			for j := range r.Topics[i].Partitions {
				c.add(r.Topics[i].Partitions[j].ErrorCode)
			}
		}
	case *kmsg.ShareFetchResponse:
		c.add(r.ErrorCode)
		for i := range r.Topics {
			for j := range r.Topics[i].Partitions {
				c.add(r.Topics[i].Partitions[j].ErrorCode)
				c.add(r.Topics[i].Partitions[j].AcknowledgeErrorCode)
			}
		}
	case *kmsg.OffsetCommitResponse:
		for i := range r.Topics {
			for j := range r.Topics[i].Partitions {
				c.add(r.Topics[i].Partitions[j].ErrorCode)
			}
		}
	case *kmsg.MetadataResponse:
		c.add(r.ErrorCode)
		for i := range r.Topics {
			c.add(r.Topics[i].ErrorCode)
			for j := range r.Topics[i].Partitions {
				c.add(r.Topics[i].Partitions[j].ErrorCode)
			}
		}
	case *kmsg.HeartbeatResponse:
		c.add(r.ErrorCode)
	case *kmsg.ConsumerGroupHeartbeatResponse:
		c.add(r.ErrorCode)
	default:
		return anyErrorCodes(resp)
	}
	return c
}

// anyErrorCodes is a function of its own, so that what its loop moves to the heap costs the cases above nothing.
func anyErrorCodes(resp kmsg.Response) (c ErrorCodes) {
	for e := range Errors(resp) {
		c.add(e.Code)
	}
	return c
}
