package controller

import (
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

// supportByNode returns what each node of the cluster supports: every member of the quorum, every
// registered controller or broker, and whoever else is linked. A node that is down is known by its registration. If
// it has none, nothing is known, and it counts as the oldest release.
func (d *decision) supportByNode() map[ids.Node]metadata.Support {
	all := map[ids.Node]metadata.Support{}
	for _, m := range d.quorum.Members {
		all[m.NodeID] = metadata.Support{}
	}
	for _, c := range d.Controllers.Nodes {
		all[c.ID] = c.Support
	}
	for _, b := range d.Brokers() {
		all[b.ID] = b.Support
	}
	for _, peer := range d.quorum.Linked {
		all[peer.NodeID] = nodeOf(peer).support
	}
	return all
}

// nodesWithout returns the nodes for whose release supported is false, in ascending order.
func (d *decision) nodesWithout(supported func(metadata.Support) bool) (nodes []ids.Node) {
	for id, support := range d.supportByNode() {
		if !supported(support) {
			nodes = append(nodes, id)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// levelsPending reports whether the cluster has yet to use something that this release supports.
func levelsPending(image *metadata.Image, own metadata.Support, cfg *config.Node) bool {
	return image.Format() < own.Format() || len(unfinalized(image.Features, own, cfg)) > 0
}

// unfinalized lists the features that are below their first level although nobody has set them. Only an
// operator raises kraft.version, because that takes the effect from the setting controller.quorum.voters.
func unfinalized(features metadata.Features, own metadata.Support, cfg *config.Node) []metadata.Feature {
	return slices.DeleteFunc(own.Features(), func(name metadata.Feature) bool {
		return name == metadata.KRaftVersion || features.IsSet(name) || features.Level(name) >= firstLevel(name, own, cfg)
	})
}

// firstLevel returns the level to which the controller raises a feature. That is the one that the user has chosen, or else the
// highest, unless the feature starts switched off in the release that the node acts as. Brokers announce no more than that
// release knows, so the cluster is complete once it is started as a newer one.
func firstLevel(name metadata.Feature, own metadata.Support, cfg *config.Node) int16 {
	_, chosen := cfg.InitialLevels[string(name)]
	if level, has := cfg.InitialLevel(string(name)); chosen || has && level == 0 {
		return min(level, own.Level(name))
	}
	return own.Level(name)
}

// storeChosenLevels gives a new cluster those of the user's levels that every node supports. The others wait for raiseLevels.
func (d *decision) storeChosenLevels() {
	if !d.Blank() {
		return
	}
	for _, f := range metadata.SupportedFeatures() {
		level, chosen := d.cfg.InitialLevels[string(f.Name)]
		if chosen && f.Name != metadata.KRaftVersion && !d.Features.IsSet(f.Name) && level <= d.Features.Level(f.Name) {
			d.setFeature(f.Name, level)
		}
	}
}

// raiseLevels raises the format, and each feature that nobody has set, to what this release supports,
// once every node does.
func (d *decision) raiseLevels(own metadata.Support) {
	if format := own.Format(); d.Format() < format {
		if len(d.nodesWithout(func(s metadata.Support) bool { return s.Format() >= format })) > 0 {
			return
		}
		if d.Counters.LastBrokerEpoch > 0 {
			d.info("every node supports format %d, and the cluster uses it from now on", format)
		}
		d.emit(&metadata.FormatSet{Format: format})
	}
	for _, name := range unfinalized(d.Features, own, d.cfg) {
		level := firstLevel(name, own, d.cfg)
		if len(d.nodesWithout(func(s metadata.Support) bool { return s.Level(name) >= level })) == 0 {
			d.setFeature(name, level)
		}
	}
}
