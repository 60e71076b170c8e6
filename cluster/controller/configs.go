package controller

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// Every node keeps the settings of groups in memory, and they outlast the groups. These bounds hold
// them to some 30 MiB.
const maxConfiguredGroups, maxConfiguredGroupIDBytes = 10_000, 1024

// resource is something that has settings.
type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

func resourceOf(r kmsg.IncrementalAlterConfigsRequestResource) resource {
	return resource{r.ResourceType, r.ResourceName}
}

func (d *decision) alterConfigs(req *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	if req.ValidateOnly {
		d = d.dryRun()
	}
	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	_, repeated := distinct(req.Resources, resourceOf)
	for _, want := range req.Resources {
		err := errRepeatedResource
		if r := resourceOf(want); !repeated[r] {
			err = d.alterResource(r, want.Configs)
		}
		resp.Resources = append(resp.Resources, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: want.ResourceType, ResourceName: want.ResourceName,
			ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	return resp
}

// replaceConfigs answers AlterConfigs by turning it into the IncrementalAlterConfigs request that has the same
// effect.
func (d *decision) replaceConfigs(req *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	incremental := &kmsg.IncrementalAlterConfigsRequest{ValidateOnly: req.ValidateOnly}
	seen := map[resource]bool{}
	for _, want := range req.Resources {
		// A repeated resource is refused, and must not cost a copy of its settings each time.
		var alterations []config.Alteration
		if r := (resource{want.ResourceType, want.ResourceName}); !seen[r] {
			alterations, seen[r] = config.Replacing(d.overridesOf(r), want.Configs), true
		}
		incremental.Resources = append(incremental.Resources, kmsg.IncrementalAlterConfigsRequestResource{
			ResourceType: want.ResourceType, ResourceName: want.ResourceName, Configs: alterations,
		})
	}
	resp := kmsg.NewPtrAlterConfigsResponse()
	for _, result := range d.alterConfigs(incremental).Resources {
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource(result))
	}
	return resp
}

// overridesOf returns what is stored for a resource, which is nothing if there is no such resource.
func (d *decision) overridesOf(r resource) config.Overrides {
	switch r.kind {
	case kmsg.ConfigResourceTypeTopic:
		if t := d.TopicNamed(r.name); t != nil {
			return t.Overrides
		}
	case kmsg.ConfigResourceTypeGroupConfig:
		return d.GroupOverrides(r.name)
	case kmsg.ConfigResourceTypeClientMetrics:
		return d.Subscriptions.Named(r.name)
	case kmsg.ConfigResourceTypeBroker:
		if r.name == "" {
			return d.Dynamic(ids.NoNode).Cluster // with min.insync.replicas, which it always has
		}
		if id, err := d.brokerNamed(r.name); err == nil {
			return d.Overrides(id)
		}
	default:
	}
	return nil
}

var errRepeatedResource = errcode.New(kerr.InvalidRequest, "The request names this resource more than once.")

// alterResource makes all of the alterations or none.
func (d *decision) alterResource(r resource, alterations []config.Alteration) error {
	if err := config.CheckAlterations(alterations); err != nil {
		return errcode.New(kerr.InvalidRequest, "%v", err)
	}
	switch r.kind {
	case kmsg.ConfigResourceTypeTopic:
		return d.alterTopic(r.name, alterations)
	case kmsg.ConfigResourceTypeGroupConfig:
		return d.alterGroup(r.name, alterations)
	case kmsg.ConfigResourceTypeClientMetrics:
		return d.alterSubscription(r.name, alterations)
	case kmsg.ConfigResourceTypeBroker:
		id, err := d.brokerNamed(r.name)
		if err != nil {
			return err
		}
		return d.alterBrokers(id, alterations)
	default:
		return errcode.New(kerr.InvalidRequest, "Resources of type %d have no settings here.", r.kind)
	}
}

// brokerNamed returns the broker that a resource's name stands for, or NoNode for the cluster's defaults.
// Only one spelling of an id counts, so that a request cannot name a broker twice unnoticed.
func (d *decision) brokerNamed(name string) (ids.Node, error) {
	if name == "" {
		return ids.NoNode, nil
	}
	for _, b := range d.Brokers() {
		if name == strconv.Itoa(int(b.ID)) {
			return b.ID, nil
		}
	}
	return 0, errcode.New(kerr.InvalidRequest,
		"There is no such broker: give a registered broker's id, or no name for the cluster's defaults.")
}

func (d *decision) alterTopic(name string, alterations []config.Alteration) error {
	if name == "" {
		return errcode.New(kerr.InvalidRequest, "Give a topic's name. The defaults for all topics are the cluster's broker settings.")
	}
	if err := metadata.CheckTopicName(name); err != nil {
		return err
	}
	next, err := d.cfg.AlterTopic(d.overridesOf(resource{kmsg.ConfigResourceTypeTopic, name}), alterations)
	if err != nil {
		return errcode.New(kerr.InvalidConfig, "%v", err)
	}
	t := d.TopicNamed(name)
	if t == nil {
		return errcode.New(kerr.UnknownTopicOrPartition, "There is no such topic.")
	}
	if err := d.checkTier(name, t.Overrides, next); err != nil {
		return err
	}
	if !maps.Equal(next, t.Overrides) {
		d.reconfigure(&metadata.TopicSet{ID: t.ID, Name: t.Name, Overrides: next}, slices.Values([]*metadata.Topic{t}))
		d.followTierSetting(t, d.Topic(t.ID))
		d.info("topic %s has new settings", t.Name)
	}
	return nil
}

func (d *decision) alterGroup(id string, alterations []config.Alteration) error {
	if id == "" || len(id) > maxConfiguredGroupIDBytes {
		return errcode.New(kerr.InvalidRequest,
			"Give a group's id, of at most %d bytes. The defaults for all groups are broker settings.", maxConfiguredGroupIDBytes)
	}
	old := d.GroupOverrides(id)
	switch next, err := d.cfg.AlterGroup(old, alterations); {
	case err != nil:
		return errcode.New(kerr.InvalidConfig, "%v", err)
	case maps.Equal(next, old):
	case old == nil && d.ConfiguredGroups() >= maxConfiguredGroups:
		return errcode.New(kerr.PolicyViolation,
			"At most %d groups can have settings: delete those of a group that is gone.", maxConfiguredGroups)
	default:
		d.emit(&metadata.GroupOverrides{Group: id, Overrides: next})
		d.info("group %q has new settings", id)
	}
	return nil
}

// alterBrokers alters one broker's settings, or with NoNode the defaults of all.
func (d *decision) alterBrokers(id ids.Node, alterations []config.Alteration) error {
	alter, who := config.AlterBroker, "broker "+strconv.Itoa(int(id))
	if id == ids.NoNode {
		alter, who = config.AlterCluster, "the cluster"
	}
	switch next, err := alter(d.Overrides(id), alterations); {
	case errors.As(err, new(config.UnusableError)):
		return errcode.New(kerr.InvalidRequest, "%v", err)
	case err != nil:
		return errcode.New(kerr.InvalidConfig, "%v", err)
	case !maps.Equal(next, d.Overrides(id)):
		d.reconfigure(&metadata.BrokerOverrides{Broker: id, Overrides: next}, d.Topics())
		d.info("%s has new settings", who)
	}
	return nil
}
