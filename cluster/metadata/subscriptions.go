package metadata

import (
	"iter"

	"github.com/benbjohnson/immutable"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/config"
)

// Subscriptions holds the settings of each subscription to clients' metrics (KIP-714), by its name. It is immutable,
// and two that are == hold the same.
type Subscriptions struct {
	byName *immutable.SortedMap[string, config.Overrides] // nil if there are none
}

// Len returns the number of subscriptions.
func (s Subscriptions) Len() int {
	if s.byName == nil {
		return 0
	}
	return s.byName.Len()
}

// Named returns the settings of a subscription, or nil if there is no such subscription.
func (s Subscriptions) Named(name string) (settings config.Overrides) {
	if s.byName != nil {
		settings, _ = s.byName.Get(name)
	}
	return settings
}

// Names yields the subscriptions' names, in order.
func (s Subscriptions) Names() iter.Seq[string] {
	return func(yield func(string) bool) {
		yieldSorted(s.byName, func(name string, _ config.Overrides) bool { return yield(name) })
	}
}

func (s Subscriptions) records() (records []Record) {
	for name := range s.Names() {
		records = append(records, &SubscriptionSet{name, s.Named(name)})
	}
	return records
}

// SubscriptionSet replaces the settings of a subscription to clients' metrics. With none, the subscription is gone.
type SubscriptionSet struct {
	Name     string
	Settings config.Overrides
}

func (*SubscriptionSet) kind() kind { return kindSubscription }

// Fields implements [wire.Struct].
func (r *SubscriptionSet) Fields(c *wire.Codec) {
	c.String(&r.Name)
	codeOverrides(c, &r.Settings)
}

// apply notes no change: a broker reads the subscriptions whenever a client asks.
func (r *SubscriptionSet) apply(d *Draft) error {
	d.Subscriptions = Subscriptions{setOrDeleteSorted(d.Subscriptions.byName, nil, r.Name, r.Settings, len(r.Settings) > 0)}
	return nil
}
