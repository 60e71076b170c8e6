package handlers

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// apiVersions serves ApiVersions 0-5.
//
//	3: the client names its software
//	5: the client may name the cluster and broker that it means to reach (KIP-1242)
func (b *Broker) apiVersions(mux *protocol.Mux) func(context.Context, *protocol.Call, *kmsg.ApiVersionsRequest) protocol.Reply {
	return func(_ context.Context, _ *protocol.Call, req *kmsg.ApiVersionsRequest) protocol.Reply {
		resp := kmsg.NewPtrApiVersionsResponse()
		aimed := req.ClusterID != nil
		switch {
		case req.Version >= 3 && (!isSoftwareName(req.ClientSoftwareName) || !isSoftwareName(req.ClientSoftwareVersion)),
			aimed != (req.NodeID != -1):
			resp.ErrorCode = kerr.InvalidRequest.Code
		case aimed && (*req.ClusterID != b.ClusterID || req.NodeID != int32(b.Config.ID)):
			resp.ErrorCode = kerr.RebootstrapRequired.Code
		default:
			resp.ApiKeys = mux.Advertised()
		}
		return protocol.Reply{Body: resp}
	}
}

// isSoftwareName reports whether s is letters and digits, with dots and dashes only between them.
func isSoftwareName(s string) bool {
	return s != "" && strings.Trim(s, ".-") == s && !strings.ContainsFunc(s, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '-'
	})
}
