package traffic

import (
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// codes is the distinct errors of one response. No response of a broker has as many as fit.
type codes struct {
	list [16]int16
	n    int
}

func (c *codes) add(code int16) {
	if code != 0 && c.n < len(c.list) && !slices.Contains(c.list[:c.n], code) {
		c.list[c.n] = code
		c.n++
	}
}

// collect spells out the responses that are frequent or long, and leaves the others to reflection.
func (c *codes) collect(body kmsg.Response) {
	switch r := body.(type) {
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
		c.walk(reflect.Indirect(reflect.ValueOf(body)))
	}
}

// walk adds the ErrorCode of a structure, and those of the structures that it lists.
func (c *codes) walk(v reflect.Value) {
	if code := v.FieldByName("ErrorCode"); code.IsValid() {
		c.add(int16(code.Int()))
	}
	for i := range v.NumField() {
		if list := v.Field(i); list.Kind() == reflect.Slice && list.Type().Elem().Kind() == reflect.Struct {
			for j := range list.Len() {
				c.walk(list.Index(j))
			}
		}
	}
}
