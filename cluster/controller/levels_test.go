package controller

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
)

const laterFeature metadata.Feature = "later.version"

// laterRelease supports one more feature than this one.
func laterRelease() metadata.Support {
	return metadata.NewSupport(metadata.NewestFormat, append(metadata.SupportedFeatures(), metadata.FeatureRange{Name: laterFeature, Max: 2}))
}

func peerWith(id ids.Node, support metadata.Support) quorum.Peer {
	return quorum.Peer{NodeID: id, Introduction: wire.Append(nil, &introduction{support: support})}
}

func TestLevelsRiseOnceEveryNodeSupportsThem(t *testing.T) {
	var first metadata.Support
	this, later := metadata.OwnSupport(), laterRelease()
	for name, tc := range map[string]struct {
		registered    metadata.Support
		broker, voter *metadata.Support // as linked; nil while it is down
		format        metadata.Format
		level         int16
	}{
		"all are upgraded":                       {first, &later, &later, metadata.Format2, 2},
		"the broker has the first release":       {first, &first, &later, metadata.Format1, 0},
		"the voter has the first release":        {later, &later, &first, metadata.Format1, 0},
		"the broker was put back":                {later, &first, &later, metadata.Format1, 0},
		"the broker has the format alone":        {this, &this, &later, metadata.Format2, 0},
		"the broker is down, and was upgraded":   {later, nil, &later, metadata.Format2, 2},
		"the broker is down, and was not":        {first, nil, &later, metadata.Format1, 0},
		"the voter is down, so nothing is known": {later, &later, nil, metadata.Format1, 0},
	} {
		w := newWorld(t)
		w.Draft = metadata.Empty().Edit()
		w.do(&Registration{Broker: metadata.Broker{ID: 1, Incarnation: metadata.NewUUID(), Support: tc.registered}})
		w.quorum.Members = []quorum.Member{{Peer: quorum.Peer{NodeID: 9}, Voter: true}}
		for id, support := range map[ids.Node]*metadata.Support{1: tc.broker, 9: tc.voter} {
			if support != nil {
				w.quorum.Linked = append(w.quorum.Linked, peerWith(id, *support))
			}
		}
		w.raiseLevels(later)
		if w.Format() != tc.format || w.Features.Level(laterFeature) != tc.level {
			t.Errorf("%s: format %d and level %d, want %d and %d", name, w.Format(), w.Features.Level(laterFeature), tc.format, tc.level)
		}
	}
}

func TestFeatureThatAnOperatorLoweredStaysLow(t *testing.T) {
	w := newWorld(t)
	w.setFeature(metadata.TransactionVersion, 1)
	w.raiseLevels(metadata.OwnSupport())
	if got := w.Features.Level(metadata.TransactionVersion); got != 1 || levelsPending(&w.Image, metadata.OwnSupport(), w.cfg) {
		t.Errorf("the level is %d, or the controller keeps looking", got)
	}
}

func TestFeatureIsNotRaisedPastWhatANodeSupports(t *testing.T) {
	w := newWorld(t)
	w.setFeature(metadata.TransactionVersion, 0)
	older := metadata.NewSupport(metadata.Format2, []metadata.FeatureRange{{Name: metadata.TransactionVersion, Max: 1}})
	w.quorum.Linked = []quorum.Peer{peerWith(7, older)}
	raise := func(level int16) *kmsg.UpdateFeaturesResponse {
		return w.updateFeatures(&kmsg.UpdateFeaturesRequest{FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{
			{Feature: string(metadata.TransactionVersion), MaxVersionLevel: level},
		}})
	}
	if resp := raise(2); resp.ErrorCode == 0 || !strings.Contains(*resp.ErrorMessage, "nodes [7]") {
		t.Errorf("level 2: got %+v, want a refusal that names node 7", resp)
	}
	if resp := raise(1); resp.ErrorCode != 0 {
		t.Errorf("level 1: %s", *resp.ErrorMessage)
	}
}

func TestNodeThatCannotReadTheMetadataIsRefused(t *testing.T) {
	w := newWorld(t)
	w.raiseLevels(laterRelease())
	for want, support := range map[string]metadata.Support{"format 2": {}, "level 2 of later.version": metadata.OwnSupport()} {
		err := checkPeer(&w.Image, metadata.Directory{}, quorum.LinkRequest{Peer: peerWith(3, support)})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal for %s", err, want)
		}
	}
	if err := checkPeer(&w.Image, metadata.Directory{}, quorum.LinkRequest{Peer: peerWith(3, laterRelease())}); err != nil {
		t.Error(err)
	}
}
