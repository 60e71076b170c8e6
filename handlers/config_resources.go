package handlers

import (
	"log/slog"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/release"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/acl"
	"github.com/kserve-broker/kserve/security/certs"
)

// checkConfigResource returns why a caller cannot describe or alter the settings of a resource, or nil.
func checkConfigResource(rights acl.Rights, op kmsg.ACLOperation, kind kmsg.ConfigResourceType, name string) error {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		if !rights.May(op, kmsg.ACLResourceTypeTopic, name) {
			return kerr.TopicAuthorizationFailed
		}
	case kmsg.ConfigResourceTypeGroupConfig:
		if !rights.May(op, kmsg.ACLResourceTypeGroup, name) {
			return kerr.GroupAuthorizationFailed
		}
	case kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger, kmsg.ConfigResourceTypeClientMetrics:
		if !rights.MayCluster(op) {
			return kerr.ClusterAuthorizationFailed
		}
	default:
		return errcode.New(kerr.InvalidRequest, "Resources of type %d have no settings here.", kind)
	}
	return nil
}

// checkResourceRelease refuses a type of resource that the release which the broker acts as does not have.
func (b *Broker) checkResourceRelease(kind kmsg.ConfigResourceType) error {
	r := b.Config.Release
	if kind == kmsg.ConfigResourceTypeGroupConfig && r.Before(release.V4_0) ||
		kind == kmsg.ConfigResourceTypeClientMetrics && r.Before(release.V3_7) {
		return errcode.New(kerr.InvalidRequest, "Resources of type %d have no settings in Kafka %v, which this broker acts as.", kind, r)
	}
	return nil
}

// One resource of a request to alter settings, and its outcome.
type (
	alteredResource = kmsg.IncrementalAlterConfigsRequestResource
	alterResult     = kmsg.IncrementalAlterConfigsResponseResource
)

// alterPermitted passes the resources that the caller may alter to forward, which returns a result
// for each, and returns the results of all resources in the order of the request. For each resource,
// incremental gives the alterations that it amounts to. A resource of loggers goes unchecked to alterLoggers instead.
func alterPermitted[R any](
	b *Broker, c *protocol.Call, resources []R, incremental func(R) alteredResource, forward func([]R) []alterResult,
	alterLoggers func(acl.Rights, alteredResource) error,
) []alterResult {
	type key struct {
		kind kmsg.ConfigResourceType
		name string
	}
	var (
		image     = b.Member.Image()
		rights    = b.ACLs.For(image, c)
		altered   = make([]alteredResource, len(resources))
		results   = make([]alterResult, len(resources))
		permitted []R
		places    []int
	)
	for i, resource := range resources {
		altered[i] = incremental(resource)
	}
	named := countByKey(altered, func(r alteredResource) key { return key{r.ResourceType, r.ResourceName} })
	for i, r := range altered {
		err := checkNamedOnce(named[key{r.ResourceType, r.ResourceName}])
		ofLoggers := r.ResourceType == kmsg.ConfigResourceTypeBrokerLogger
		switch {
		case err != nil:
		case ofLoggers:
			err = alterLoggers(rights, r)
		default:
			err = b.checkAltered(image, rights, r)
		}
		if err != nil || ofLoggers {
			results[i] = alterResult{
				ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
			}
		} else {
			permitted, places = append(permitted, resources[i]), append(places, i)
		}
	}
	if len(permitted) > 0 {
		for i, result := range forward(permitted) {
			results[places[i]] = result
		}
	}
	return results
}

// checkAltered returns why the alterations of a resource must not be forwarded to the controller, or nil.
func (b *Broker) checkAltered(image *metadata.Image, rights acl.Rights, r alteredResource) error {
	if err := config.CheckAlterations(r.Configs); err != nil {
		return errcode.New(kerr.InvalidRequest, "%v", err)
	}
	if err := b.checkResourceRelease(r.ResourceType); err != nil {
		return err
	}
	if err := checkConfigResource(rights, kmsg.ACLOperationAlterConfigs, r.ResourceType, r.ResourceName); err != nil {
		return err
	}
	err := b.checkListeners(image, r)
	if err != nil {
		return err
	}
	if b.isSelf(r.ResourceType, r.ResourceName) {
		if err := b.checkStoredValues(image, r); err != nil {
			return err
		}
		return b.checkOwnTLS(image.Dynamic(b.Config.ID), r.Configs)
	}
	// Only a broker itself may alter its settings, unless it is down: one of those settings may be what keeps it from starting.
	if r.ResourceType == kmsg.ConfigResourceTypeBroker && slices.ContainsFunc(image.Brokers(), func(other *metadata.Broker) bool {
		return other.IsActive() && strconv.Itoa(int(other.ID)) == r.ResourceName
	}) {
		return errcode.New(kerr.InvalidRequest, "This is broker %d: ask broker %s to alter its own settings.", b.Config.ID, r.ResourceName)
	}
	return b.checkStoredValues(image, r)
}

// checkStoredValues refuses the broker settings that the controller cannot judge: cipher suites that kserve does not have,
// and a placeholder that this broker's config providers cannot fill in.
func (b *Broker) checkStoredValues(image *metadata.Image, r alteredResource) error {
	if r.ResourceType != kmsg.ConfigResourceTypeBroker {
		return nil
	}
	id, alter := ids.NoNode, config.AlterCluster
	if r.ResourceName != "" {
		number, _ := strconv.ParseInt(r.ResourceName, 10, 32) // the controller refuses any other name
		id, alter = ids.Node(number), config.AlterBroker
	}
	old := image.Overrides(id)
	next, _ := alter(old, r.Configs) // the controller says why not, with the fitting code
	for name, value := range next {
		// A value that is stored already may be one that format 1 did not check. It must not block other changes.
		if err := certs.CheckCipherSuites(name, value); err != nil && value != old[name] {
			return errcode.New(kerr.InvalidRequest, "%s=%.200q %v", name, value, err)
		}
	}
	names := config.NewPlaceholders(old, next)
	switch {
	case len(names) == 0:
		return nil
	case image.Format() < metadata.Format2:
		return errcode.New(kerr.InvalidRequest, "A node of format 1 would take a placeholder for the value: upgrade every node first.")
	case r.ResourceName != "" && id != b.Config.ID:
		return errcode.New(kerr.InvalidRequest, "Only broker %d can check a placeholder in its settings: start it, and ask it.", id)
	}
	if err := b.Config.CheckPlaceholders(next, names); err != nil {
		return errcode.New(kerr.InvalidRequest, "%v", err)
	}
	return nil
}

func (b *Broker) isSelf(kind kmsg.ConfigResourceType, name string) bool {
	return kind == kmsg.ConfigResourceTypeBroker && name == strconv.Itoa(int(b.Config.ID))
}

// checkOwnTLS refuses alterations after which a listener could not load its keys. Only the broker
// itself has the files, which is why clients send it the requests for its own settings.
func (b *Broker) checkOwnTLS(before config.Dynamic, alterations []config.Alteration) error {
	next, err := config.AlterBroker(before.Broker, alterations)
	if err != nil {
		return nil //nolint:nilerr // The controller says why, with the fitting code.
	}
	after := config.Dynamic{Cluster: before.Cluster, Broker: next}
	for _, l := range b.Config.Listeners {
		settings := b.Config.TLS(l.Name, after)
		if !b.Config.Security.Protocols[l.Name].TLS || settings == b.Config.TLS(l.Name, before) {
			continue
		}
		err := b.Config.CheckTLS(l.Name, after)
		if err == nil {
			_, err = certs.Open(func() config.TLS { return settings }, slog.New(slog.DiscardHandler))
		}
		if err != nil {
			return errcode.New(kerr.InvalidRequest, "Listener %s cannot use these settings: %v", l.Name, err)
		}
	}
	return nil
}
