package rules

import (
	"time"

	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/protocol"
)

const (
	// maxRules bounds the list that every request is compared with.
	maxRules = 1000
	// maxDelay is far beyond any client's patience, and bounds how long a request pins its memory.
	maxDelay = 10 * time.Minute
)

// rule is a fault of the kind error, delay or drop that has been checked.
type rule struct {
	fault.Fault // with Hits unused
	match       Conditions
	code        int16
	removed     chan struct{} // closed to end its delays

	// These are guarded by Set.mu.
	hits     int
	delaying int  // how many requests it holds up
	over     bool // it is spent or removed
}

// newRule checks f, and spells its names as Kafka does.
func newRule(apis protocol.Table, f fault.Fault) (r *rule, err error) {
	if err := checkFields(f); err != nil {
		return nil, err
	}
	if f.Broker != nil {
		f.Broker = new(*f.Broker)
	}
	r = &rule{Fault: f, removed: make(chan struct{})}
	r.match, err = ParseConditions(apis, f.API, f.Topic, f.ClientID)
	if err != nil {
		return nil, err
	}
	r.API = r.match.APIName()
	r.Topic = r.match.Topic
	r.ClientID = r.match.ClientID
	if r.Topic != "" && r.match.API != AnyAPI && !protocol.CanNameTopics(r.match.API.Request()) {
		return nil, invalid("%s requests name no topic, so the rule would never match: leave the topic out", r.API)
	}
	if r.match.NamesBroker() {
		return nil, invalid("the client id %.60q is a broker's, and no rule acts between brokers: cut or hold it instead", r.ClientID)
	}
	if f.Kind == fault.Error {
		r.code, err = parseError(f.Error)
		if err != nil {
			return nil, err
		}
		r.Error = protocol.ErrorName(r.code)
	}
	return r, nil
}

func checkFields(f fault.Fault) error {
	switch delay := time.Duration(f.Delay); {
	case !f.Kind.IsRule():
		return invalid("%.40q is no kind of rule: use error, delay or drop", f.Kind)
	case len(f.From) > 0:
		return invalid("from belongs to a cut, not to %s", f.Kind)
	case f.Hits != 0:
		return invalid("hits is counted by kserve: to limit a rule, give times")
	case f.Times < 0:
		return invalid("times is %d: give a positive number, or none for no limit", f.Times)
	case f.Kind == fault.Error && f.Error == "":
		return invalid("an error rule needs an error, such as NOT_LEADER_OR_FOLLOWER")
	case f.Kind != fault.Error && f.Error != "":
		return invalid("error belongs to an error rule, not to %s", f.Kind)
	case f.Kind != fault.Delay && delay != 0:
		return invalid("delay belongs to a delay rule, not to %s", f.Kind)
	case f.Kind == fault.Delay && delay <= 0:
		return invalid("a delay rule needs a positive delay, such as 250ms")
	case delay > maxDelay:
		return invalid("a delay of %v is above the limit of %v: to silence a broker for longer, pause it", delay, maxDelay)
	}
	return nil
}

// concerns reports whether the rule matches x in all but the topic.
func (r *rule) concerns(x *exchange) bool {
	return r.match.MetBy(x.call, x.req) && (r.Broker == nil || *r.Broker == x.broker)
}

// listed returns the rule as users see it. The caller holds Set.mu.
func (r *rule) listed() fault.Fault {
	f := r.Fault
	f.Hits = r.hits
	if f.Broker != nil {
		f.Broker = new(*f.Broker)
	}
	return f
}
