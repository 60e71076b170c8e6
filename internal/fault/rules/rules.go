package intercept

import (
	"slices"
	"time"

	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/protocol"
)

const (
	// maxRules bounds the list that every request is held against.
	maxRules = 1000
	// maxDelay is far beyond any client's patience, and bounds how long a request pins its memory.
	maxDelay = 10 * time.Minute
)

// rule is a checked fault.
type rule struct {
	fault.Fault // with Hits unused
	conditions
	code    int16
	removed chan struct{} // closed to end its delays

	// These are guarded by Point.mu.
	hits     int
	delaying int  // how many requests it holds up
	over     bool // it is spent or removed
}

// newRule checks f, and spells its names as Kafka does.
func newRule(f fault.Fault) (r *rule, err error) {
	if err := checkFields(f); err != nil {
		return nil, err
	}
	if f.Broker != nil {
		f.Broker = new(*f.Broker)
	}
	r = &rule{Fault: f, removed: make(chan struct{})}
	r.conditions, err = parseConditions(f.API, f.Topic, f.ClientID)
	if err != nil {
		return nil, err
	}
	r.API = r.apiName()
	r.Topic = r.topic
	r.ClientID = r.clientID
	if r.topic != "" && r.api != anyAPI && !canNameTopics(r.api.Request()) {
		return nil, invalid("%s requests name no topic, so the rule would never match: leave the topic out", r.API)
	}
	if r.namesBroker() {
		return nil, invalid("the client id %.60q is a broker's, and no rule acts between brokers: cut or hold it instead", r.clientID)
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
	return r.metBy(x) && (r.Broker == nil || *r.Broker == x.broker)
}

// listed returns the rule as users see it. The caller holds Point.mu.
func (r *rule) listed() fault.Fault {
	f := r.Fault
	f.Hits = r.hits
	if f.Broker != nil {
		f.Broker = new(*f.Broker)
	}
	return f
}

// Add checks a rule, which has its id, and puts it in force. It returns the rule with its names
// spelled as Kafka spells them.
func (p *Interceptor) Add(f fault.Fault) (fault.Fault, error) {
	r, err := newRule(f)
	if err != nil {
		return fault.Fault{}, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.rules) >= maxRules {
		return fault.Fault{}, apierr.Errorf(apierr.ErrConflict, "there are %d rules, which is the limit: heal some", maxRules)
	}
	p.rules = append(p.rules, r)
	p.publish()
	return r.listed(), nil
}

// Rules lists the rules in force, oldest first.
func (p *Interceptor) Rules() (rules []fault.Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.rules {
		if !r.over {
			rules = append(rules, r.listed())
		}
	}
	return rules
}

// Remove ends a rule and any delay that it is causing, and reports whether it was doing either.
func (p *Interceptor) Remove(id int) bool { return p.remove(func(r *rule) bool { return r.ID == id }) }

// Clear ends every rule and every delay, also those of rules that are spent and no longer listed.
func (p *Interceptor) Clear() { p.remove(func(*rule) bool { return true }) }

func (p *Interceptor) remove(picked func(*rule) bool) (found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = slices.DeleteFunc(p.rules, func(r *rule) bool {
		if !picked(r) {
			return false
		}
		found, r.over = true, true
		close(r.removed)
		return true
	})
	p.publish()
	return found
}

// claim takes one of the rule's times, if it has any left. A delay has to be followed by delayed.
func (p *Interceptor) claim(r *rule) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.over {
		return false
	}
	if r.Kind == fault.Delay {
		r.delaying++
	}
	r.hits++
	if r.hits == r.Times {
		r.over = true
		p.publish()
	}
	return true
}

// delayed notes that one of the rule's delays has ended.
func (p *Interceptor) delayed(r *rule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r.delaying--
	if r.over && r.delaying == 0 {
		p.publish()
	}
}
