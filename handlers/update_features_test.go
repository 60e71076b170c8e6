package handlers_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
)

type featureUpdate = kmsg.UpdateFeaturesRequestFeatureUpdate

func upTo(name string, level int16) featureUpdate {
	return featureUpdate{Feature: name, MaxVersionLevel: level, UpgradeType: 1}
}

func downTo(name string, level int16) featureUpdate {
	return featureUpdate{Feature: name, MaxVersionLevel: level, UpgradeType: 2, AllowDowngrade: true}
}

func updateFeatures(m *sim.Machine, version int16, updates ...featureUpdate) *kmsg.UpdateFeaturesResponse {
	return sim.Ask[*kmsg.UpdateFeaturesResponse](m, &kmsg.UpdateFeaturesRequest{Version: version, FeatureUpdates: updates})
}

// finalized gives the levels that the tests change, and the epoch, which it counts from 1 for a new cluster.
func finalized(m *sim.Machine) string {
	resp := sim.Ask[*kmsg.ApiVersionsResponse](m, &kmsg.ApiVersionsRequest{Version: 4, ClientSoftwareName: "a", ClientSoftwareVersion: "1"})
	epoch := resp.FinalizedFeaturesEpoch
	for _, f := range metadata.SupportedFeatures() {
		if f.Name != metadata.KRaftVersion && (metadata.Features{}).Level(f.Name) < f.Max {
			epoch-- // the first controller raised this feature
		}
	}
	text := fmt.Sprint("epoch ", epoch)
	for _, f := range resp.FinalizedFeatures {
		if f.Name == "group.version" || f.Name == "transaction.version" {
			text += fmt.Sprintf(", %s %d", f.Name, f.MaxVersionLevel)
		}
	}
	return text
}

func TestUpdateFeaturesAtEveryVersion(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		eachVersion(m, kmsg.UpdateFeatures, func(v int16) {
			wantCode(t, at(v, "down, without saying so"), updateFeatures(m, v, upTo("group.version", 0)).ErrorCode, kerr.InvalidUpdateVersion)
			resp := updateFeatures(m, v, downTo("group.version", 0), downTo("transaction.version", 1))
			wantCode(t, at(v, "down"), resp.ErrorCode, nil)
			equal(t, at(v, "the results"), len(resp.Results), since(v, 2, 0, 2))
			equal(t, at(v, "down"), finalized(c.Node(2)), fmt.Sprintf("epoch %d, transaction.version 1", 4*v+3))
			wantCode(t, at(v, "up, as a downgrade"), updateFeatures(m, v, downTo("group.version", 1)).ErrorCode, kerr.InvalidUpdateVersion)
			wantCode(t, at(v, "up"), updateFeatures(m, v, upTo("group.version", 1), upTo("transaction.version", 2)).ErrorCode, nil)
			equal(t, at(v, "up"), finalized(c.Node(3)), fmt.Sprintf("epoch %d, group.version 1, transaction.version 2", 4*v+5))
		})
	})
}

func TestFeatureUpdatesThatChangeNothing(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		good := downTo("transaction.version", 0)
		for reason, bad := range map[string]featureUpdate{
			"does not have this feature": upTo("nonsense", 1),
			`"nonsense" cannot go`:       downTo("nonsense", 0),
			"levels end at 1":            upTo("group.version", 2),
			"level -1":                   downTo("group.version", -1),
			"type 0 is unknown":          {Feature: "group.version"},
			"one format only":            downTo("metadata.version", 32),
			"always rely on eligible":    downTo("eligible.leader.replicas.version", 0),
		} {
			resp := updateFeatures(m, 2, good, bad)
			if resp.ErrorCode != kerr.InvalidUpdateVersion.Code || !strings.Contains(*resp.ErrorMessage, reason) {
				t.Errorf("%+v: got %s, want a refusal that says %q", bad, codeText(resp.ErrorCode), reason)
			}
		}
		wantCode(t, "the present levels", updateFeatures(m, 2, upTo("metadata.version", 33), upTo("share.version", 2)).ErrorCode, nil)
		wantCode(t, "validate-only", sim.Ask[*kmsg.UpdateFeaturesResponse](m,
			&kmsg.UpdateFeaturesRequest{Version: 2, ValidateOnly: true, FeatureUpdates: []featureUpdate{good}}).ErrorCode, nil)
		equal(t, "the levels", finalized(m), "epoch 1, group.version 1, transaction.version 2")
	})
}

func TestGroupVersionZeroRefusesTheConsumerProtocol(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		// The group has no coordinator, so past the feature's check each request meets another error.
		refused := func() [2]bool {
			beat := sim.Ask[*kmsg.ConsumerGroupHeartbeatResponse](m, &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: "g", MemberID: "a"})
			described := sim.Ask[*kmsg.ConsumerGroupDescribeResponse](m, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"g"}})
			return [2]bool{beat.ErrorCode == kerr.UnsupportedVersion.Code, described.Groups[0].ErrorCode == kerr.UnsupportedVersion.Code}
		}
		wantCode(t, "off", updateFeatures(m, 2, downTo("group.version", 0)).ErrorCode, nil)
		equal(t, "refused while off", refused(), [2]bool{true, true})
		wantCode(t, "on", updateFeatures(m, 2, upTo("group.version", 1)).ErrorCode, nil)
		equal(t, "refused while on", refused(), [2]bool{})
	})
}

// additions counts the AddPartitionsToTxn requests of a client, which only the older flow sends.
type additions struct{ atomic.Int32 }

func (a *additions) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.AddPartitionsToTxn.Int16() {
		a.Add(1)
	}
}

func TestTransactionVersionChoosesTheClientsFlow(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		newTopic(t, c.Node(1), "t", 1)
		for level := int16(2); level >= 0; level-- {
			wantCode(t, "lowering", updateFeatures(c.Node(1), 2, downTo("transaction.version", level)).ErrorCode, nil)
			var sent additions
			client := c.Client(kgo.TransactionalID(fmt.Sprint("level", level)), kgo.WithHooks(&sent))
			if err := errors.Join(
				client.BeginTransaction(),
				client.ProduceSync(t.Context(), &kgo.Record{Topic: "t"}).FirstErr(),
				client.EndTransaction(t.Context(), kgo.TryCommit),
			); err != nil {
				t.Fatal(err)
			}
			equal(t, fmt.Sprint("the older flow at level ", level), sent.Load() > 0, level < 2)
		}
	})
}
