package handlers

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config/release"
	"github.com/kserve-broker/kserve/protocol"
)

// maxSoftwareName is how much of its client's software name, and of the version, a connection keeps.
const maxSoftwareName = 64

// apiVersions serves ApiVersions 0-5.
//
//	3: the client names its software; features
//	4: supported features may start at level 0
//	5: the client may name the cluster and broker that it means to reach (KIP-1242)
func (b *Broker) apiVersions(mux *protocol.Mux) func(context.Context, *protocol.Call, *kmsg.ApiVersionsRequest) protocol.Reply {
	return func(_ context.Context, c *protocol.Call, req *kmsg.ApiVersionsRequest) protocol.Reply {
		resp := kmsg.NewPtrApiVersionsResponse()
		aimed := req.ClusterID != nil
		switch {
		case req.Version >= 3 && (!isSoftwareName(req.ClientSoftwareName) || !isSoftwareName(req.ClientSoftwareVersion)),
			aimed != (req.NodeID != -1):
			resp.ErrorCode = kerr.InvalidRequest.Code
		case aimed && (*req.ClusterID != b.ClusterID || req.NodeID != int32(b.Config.ID)):
			resp.ErrorCode = kerr.RebootstrapRequired.Code
		default:
			c.Software = strings.Clone(req.ClientSoftwareName[:min(len(req.ClientSoftwareName), maxSoftwareName)])
			c.SoftwareVersion = strings.Clone(req.ClientSoftwareVersion[:min(len(req.ClientSoftwareVersion), maxSoftwareName)])
			resp.ApiKeys = mux.Advertised(c)
			announceFeatures(resp, b.Member.Image().Features, b.Config.Release, req.Version)
			if b.Member.Image().Subscriptions.Len() == 0 {
				resp.ApiKeys = slices.DeleteFunc(resp.ApiKeys, isTelemetry)
			}
			protocol.TellRun(req, resp, b.Member.Run())
		}
		return protocol.Reply{Body: resp}
	}
}

// announceFeatures tells clients which protocols to choose. A feature that is off is not among the
// finalized ones.
func announceFeatures(resp *kmsg.ApiVersionsResponse, features metadata.Features, r release.Release, version int16) {
	resp.FinalizedFeaturesEpoch = features.Epoch()
	for _, f := range metadata.FeaturesOf(r) {
		if f.Min > 0 || version >= 4 { // older Java clients fail on a minimum of 0
			resp.SupportedFeatures = append(resp.SupportedFeatures, kmsg.ApiVersionsResponseSupportedFeature{
				Name: string(f.Name), MinVersion: f.Min, MaxVersion: f.Max,
			})
		}
		if level := features.LevelIn(r, f.Name); level > 0 {
			resp.FinalizedFeatures = append(resp.FinalizedFeatures, kmsg.ApiVersionsResponseFinalizedFeature{
				Name: string(f.Name), MinVersionLevel: level, MaxVersionLevel: level,
			})
		}
	}
}

// isSoftwareName reports whether s is letters and digits, with dots and dashes only between them.
func isSoftwareName(s string) bool {
	return s != "" && strings.Trim(s, ".-") == s && !strings.ContainsFunc(s, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '-'
	})
}
