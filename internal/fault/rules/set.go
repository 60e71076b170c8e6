// Package rules makes a broker fail, delay or drop the requests that a fault rule matches. It stands between the
// broker's connections and its handlers, and costs a request one atomic load while there is no rule.
//
// It is part of the broker's insides and may change in any release.
package rules

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/protocol"
)

// Set holds the rules of all brokers of a process. It is safe for concurrent use.
type Set struct {
	apis   protocol.Table
	active atomic.Pointer[[]*rule] // the rules in force, or nil if there is none; a stored list never changes

	mu    sync.Mutex
	rules []*rule // oldest first; a spent one stays while it still delays a request
}

// NewSet returns an empty set for brokers that serve these APIs.
func NewSet(apis protocol.Table) *Set { return &Set{apis: apis} }

// Wrap puts the rules in front of every handler of a broker.
func (s *Set) Wrap(mux *protocol.Mux, broker ids.Node, image func() *metadata.Image) {
	next := mux.Handler()
	mux.Intercept(func(ctx context.Context, c *protocol.Call, req kmsg.Request) protocol.Reply {
		active := s.active.Load()
		if active == nil {
			return next(ctx, c, req)
		}
		x := &exchange{set: s, next: next, broker: int32(broker), image: image(), call: c, req: req}
		return x.apply(ctx, *active)
	})
}

type actedKey struct{}

// ReportTo returns a context for a request. A rule that acts on that request is stored in acted before the handler returns.
func ReportTo(ctx context.Context, acted *fault.Fault) context.Context {
	return context.WithValue(ctx, actedKey{}, acted)
}

// publish makes a change of the rules known to requests. The caller holds s.mu.
func (s *Set) publish() {
	s.rules = slices.DeleteFunc(s.rules, func(r *rule) bool { return r.over && r.delaying == 0 })
	active := new(slices.DeleteFunc(slices.Clone(s.rules), func(r *rule) bool { return r.over }))
	if len(*active) == 0 {
		active = nil
	}
	s.active.Store(active)
}

// Add checks a rule, which has its id, and puts it in force. It returns the rule with its names
// spelled as Kafka spells them.
func (s *Set) Add(f fault.Fault) (fault.Fault, error) {
	r, err := newRule(s.apis, f)
	if err != nil {
		return fault.Fault{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.rules) >= maxRules {
		return fault.Fault{}, apierr.Errorf(apierr.ErrConflict, "there are %d rules, which is the limit: heal some", maxRules)
	}
	s.rules = append(s.rules, r)
	s.publish()
	return r.listed(), nil
}

// Rules lists the rules in force, oldest first.
func (s *Set) Rules() (rules []fault.Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.rules {
		if !r.over {
			rules = append(rules, r.listed())
		}
	}
	return rules
}

// Remove ends a rule and any delay that it is causing, and reports whether it was doing either.
func (s *Set) Remove(id int) bool { return s.remove(func(r *rule) bool { return r.ID == id }) }

// Clear ends every rule and every delay, also those of rules that are spent and no longer listed.
func (s *Set) Clear() { s.remove(func(*rule) bool { return true }) }

func (s *Set) remove(picked func(*rule) bool) (found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules = slices.DeleteFunc(s.rules, func(r *rule) bool {
		if !picked(r) {
			return false
		}
		found, r.over = true, true
		close(r.removed)
		return true
	})
	s.publish()
	return found
}

// claim counts a hit of the rule, and reports false if the rule is spent or removed. The caller that claims a delay
// rule calls delayEnded afterwards.
func (s *Set) claim(r *rule) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.over {
		return false
	}
	if r.Kind == fault.Delay {
		r.delaying++
	}
	r.hits++
	if r.hits == r.Times {
		r.over = true
		s.publish()
	}
	return true
}

// delayEnded notes that one of the rule's delays has ended.
func (s *Set) delayEnded(r *rule) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.delaying--
	if r.over && r.delaying == 0 {
		s.publish()
	}
}
