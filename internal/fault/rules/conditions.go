package intercept

import (
	"cmp"
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// conditions pick the requests of a rule or a trace. An empty name matches all.
type conditions struct {
	api             kmsg.Key
	topic, clientID string
}

// parseConditions drops the white space around each name, and refuses one that no request can have. A name that is
// all white space never comes to mean all names: as a client id it is kept, and otherwise it is refused.
func parseConditions(api, topic, clientID string) (c conditions, err error) {
	trim := func(name string) string { return cmp.Or(strings.TrimSpace(name), name) }
	c.topic = trim(topic)
	c.clientID = trim(clientID)
	c.api, err = parseAPI(api)
	if err != nil {
		return c, err
	}
	if err := metadata.CheckTopicName(c.topic); c.topic != "" && err != nil {
		return c, invalid("no topic can match: %s", *errcode.Message(err))
	}
	if len(c.clientID) > math.MaxInt16 {
		return c, invalid("no client can match: the id has %d bytes, and a request holds %d at most", len(c.clientID), math.MaxInt16)
	}
	return c, nil
}

// apiName spells the API as Kafka does. It is empty if any matches.
func (c conditions) apiName() string {
	if c.api == anyAPI {
		return ""
	}
	return protocol.APIName(c.api)
}

func (c conditions) namesBroker() bool {
	return strings.HasPrefix(c.clientID, protocol.PeerClientPrefix)
}

// metBy reports whether x meets all conditions but the topic. White space around a client's own id does not count either.
func (c conditions) metBy(x *exchange) bool {
	id := x.call.ClientID
	return (c.api == anyAPI || c.api.Int16() == x.req.Key()) &&
		(c.clientID == "" || c.clientID == id || c.clientID == strings.TrimSpace(id))
}
