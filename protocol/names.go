package protocol

import (
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// APIName spells an API as Kafka's protocol guide does.
func APIName(key kmsg.Key) string {
	name := key.Name()
	for _, s := range [][2]string{
		{"ID", "Id"}, {"SASL", "Sasl"}, {"ACL", "Acl"}, {"SCRAM", "Scram"}, {"PartitionAssign", "PartitionReassign"},
	} {
		name = strings.Replace(name, s[0], s[1], 1)
	}
	return name
}

// ErrorName spells an error as Kafka does today, or gives its number if it has no name.
func ErrorName(code int16) string {
	switch e := kerr.TypedErrorForCode(code); {
	case e == nil || e.Code != code:
		return strconv.Itoa(int(code))
	case code == kerr.NotLeaderForPartition.Code:
		return "NOT_LEADER_OR_FOLLOWER"
	default:
		return e.Message
	}
}
