package controller

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config/release"
)

// The upgrade types of UpdateFeatures. No level changes what is stored, so both downgrades are safe.
const upgrade, safeDowngrade, unsafeDowngrade = 1, 2, 3

// updateFeatures makes all of the updates or none. Of two for one feature, the last counts.
func (d *decision) updateFeatures(req *kmsg.UpdateFeaturesRequest) *kmsg.UpdateFeaturesResponse {
	resp := kmsg.NewPtrUpdateFeaturesResponse()
	updates := slices.Clone(req.FeatureUpdates)
	slices.Reverse(updates)
	updates, _ = distinct(updates, func(u kmsg.UpdateFeaturesRequestFeatureUpdate) string { return u.Feature })
	for _, u := range updates {
		if req.Version == 0 {
			u.UpgradeType = upgrade
			if u.AllowDowngrade {
				u.UpgradeType = safeDowngrade
			}
		}
		name := metadata.Feature(u.Feature)
		err := cmp.Or(checkFeatureUpdate(d.Features, d.cfg.Release, name, u.MaxVersionLevel, u.UpgradeType),
			d.checkSupported(name, u.MaxVersionLevel))
		if err == nil && name == metadata.KRaftVersion && u.MaxVersionLevel > d.Features.Level(name) {
			err = d.checkDynamicQuorum()
		}
		if err != nil {
			resp.ErrorCode = kerr.InvalidUpdateVersion.Code
			resp.ErrorMessage = new(fmt.Sprintf("No feature was changed, because %.200q cannot go to level %d: %v.",
				u.Feature, u.MaxVersionLevel, err))
			return resp
		}
	}
	for _, u := range updates {
		if name := metadata.Feature(u.Feature); !req.ValidateOnly && u.MaxVersionLevel != d.Features.LevelIn(d.cfg.Release, name) {
			d.setFeature(name, u.MaxVersionLevel)
		}
	}
	for _, u := range req.FeatureUpdates {
		resp.Results = append(resp.Results, kmsg.UpdateFeaturesResponseResult{Feature: u.Feature})
	}
	return resp
}

func (d *decision) setFeature(name metadata.Feature, level int16) {
	if name == metadata.KRaftVersion {
		d.makeQuorumDynamic()
		return
	}
	d.emit(&metadata.FeatureSet{Name: name, Level: level, Epoch: d.Features.Epoch() + 1})
	d.info("%s is now at level %d", name, level)
}

func (d *decision) checkSupported(name metadata.Feature, level int16) error {
	if nodes := d.nodesWithout(func(s metadata.Support) bool { return s.Level(name) >= level }); len(nodes) > 0 {
		return fmt.Errorf("nodes %v are not known to support it, so upgrade and start them first", nodes)
	}
	return nil
}

func checkFeatureUpdate(features metadata.Features, r release.Release, name metadata.Feature, level int16, upgradeType int8) error {
	highest := r.Feature(string(name)).Max
	switch current := features.LevelIn(r, name); {
	case upgradeType < upgrade || upgradeType > unsafeDowngrade:
		return fmt.Errorf("the upgrade type %d is unknown", upgradeType)
	case name.Highest() == 0:
		return errors.New("kserve does not have this feature")
	case level < 0 || level > highest:
		return fmt.Errorf("its levels end at %d in Kafka %v, and none is negative", highest, r)
	case level < current && name == metadata.MetadataVersion:
		return errors.New("kserve stores its metadata in one format only")
	case level < current && name == metadata.EligibleLeadersVersion:
		return errors.New("kserve's elections always rely on eligible leader replicas")
	case level < current && name == metadata.KRaftVersion:
		return errors.New("a dynamic quorum cannot become a static one again")
	case level < current && upgradeType == upgrade:
		return fmt.Errorf("it is at level %d, so ask for a downgrade", current)
	case level > current && upgradeType != upgrade:
		return fmt.Errorf("it is at level %d, so ask for an upgrade", current)
	}
	return nil
}
