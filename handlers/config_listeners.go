package handlers

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// checkListeners refuses to store a security setting for a listener that would not read it. Only
// brokers know their listeners' protocols, so the controller cannot decide this.
func (b *Broker) checkListeners(image *metadata.Image, r alteredResource) error {
	if r.ResourceType != kmsg.ConfigResourceTypeBroker {
		return nil
	}
	var others []string
	if !b.isSelf(r.ResourceType, r.ResourceName) {
		for _, broker := range image.Brokers() {
			for _, endpoint := range broker.Endpoints {
				others = append(others, endpoint.Listener)
			}
		}
	}
	err := b.Config.CheckListeners(r.Configs, others)
	if err != nil {
		return errcode.New(kerr.InvalidRequest, "%v", err)
	}
	return nil
}
