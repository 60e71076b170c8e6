package rules

import (
	"cmp"
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// AnyAPI is the API of [Conditions] that match every API.
const AnyAPI kmsg.Key = -1

// Conditions pick the requests of a rule or a trace. An empty name matches all.
type Conditions struct {
	API             kmsg.Key
	Topic, ClientID string
}

// ParseConditions drops the white space around each name, and refuses one that no request can have. A name that is
// all white space never comes to mean all names: as a client id it is kept, and otherwise it is refused.
func ParseConditions(apis protocol.Table, api, topic, clientID string) (c Conditions, err error) {
	trim := func(name string) string { return cmp.Or(strings.TrimSpace(name), name) }
	c.Topic = trim(topic)
	c.ClientID = trim(clientID)
	c.API, err = parseAPI(apis, api)
	if err != nil {
		return c, err
	}
	if err := metadata.CheckTopicName(c.Topic); c.Topic != "" && err != nil {
		return c, invalid("no topic can match: %s", *errcode.Message(err))
	}
	if len(c.ClientID) > math.MaxInt16 {
		return c, invalid("no client can match: the id has %d bytes, and a request holds %d at most", len(c.ClientID), math.MaxInt16)
	}
	return c, nil
}

// APIName spells the API as Kafka does. It is empty if any matches.
func (c Conditions) APIName() string {
	if c.API == AnyAPI {
		return ""
	}
	return protocol.APIName(c.API)
}

// NamesBroker reports whether the client id is one that brokers use with each other.
func (c Conditions) NamesBroker() bool {
	return strings.HasPrefix(c.ClientID, protocol.PeerClientPrefix)
}

// MetBy reports whether a request meets all conditions but the topic. It ignores white space around the id that the client sent.
func (c Conditions) MetBy(call *protocol.Call, req kmsg.Request) bool {
	id := call.ClientID
	return (c.API == AnyAPI || c.API.Int16() == req.Key()) &&
		(c.ClientID == "" || c.ClientID == id || c.ClientID == strings.TrimSpace(id))
}
