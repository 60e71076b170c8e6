package metadata

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/protocol"
)

// MarkTag is kserve's own tagged field of DescribeCluster. A request that has it is answered with the
// broker's [Mark] in the same field, by which a client can tell a cluster from its copies.
const MarkTag = 10_000

// MarkIn returns the mark in an answer's tagged fields, or zero if there is none that can be read.
func MarkIn(tags *kmsg.Tags) (mark Mark) {
	tags.Each(func(tag uint32, value []byte) {
		if tag == MarkTag && wire.Decode(value, &mark) != nil {
			mark = Mark{}
		}
	})
	return mark
}

// AnswerTag puts the mark into an answer's tagged fields, if those of the request ask for it.
func (m Mark) AnswerTag(request, answer *kmsg.Tags) {
	if protocol.HasTag(*request, MarkTag) {
		answer.Set(MarkTag, wire.Append(nil, &m))
	}
}
