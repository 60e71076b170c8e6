package controller

import (
	"errors"
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// A broker matches every subscription against a client whenever that client pushes its metrics, so there can be only few.
const maxSubscriptions, maxSubscriptionNameBytes = 100, 1024

// alterSubscription creates or changes a subscription to clients' metrics. Deleting its last setting deletes it.
func (d *decision) alterSubscription(name string, alterations []config.Alteration) error {
	if name == "" || len(name) > maxSubscriptionNameBytes {
		return errcode.New(kerr.InvalidRequest, "Give the subscription a name of 1 to %d bytes.", maxSubscriptionNameBytes)
	}
	old := d.Subscriptions.Named(name)
	switch next, err := config.AlterSubscription(old, alterations); {
	case errors.As(err, new(config.UnusableError)):
		return errcode.New(kerr.InvalidRequest, "%v", err)
	case err != nil:
		return errcode.New(kerr.InvalidConfig, "%v", err)
	case maps.Equal(next, old):
	case d.Format() < metadata.Format2:
		return errcode.New(kerr.InvalidRequest, "A node of format 1 cannot store a subscription: upgrade every node first.")
	case old == nil && d.Subscriptions.Len() >= maxSubscriptions:
		return errcode.New(kerr.PolicyViolation,
			"A cluster holds at most %d subscriptions: delete some, or let one match several clients.", maxSubscriptions)
	default:
		d.emit(&metadata.SubscriptionSet{Name: name, Settings: next})
		d.info("the subscription %q to clients' metrics has new settings", name)
	}
	return nil
}
