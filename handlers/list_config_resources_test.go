package handlers_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestListConfigResources(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		newTopic(t, m, "u", 1)
		newTopic(t, m, "t", 1)
		wantCode(t, "a group's setting", alterConfigs(m, 1, kmsg.ConfigResourceTypeGroupConfig, "g", setTo("consumer.session.timeout.ms", "50000")), nil)
		wantCode(t, "a subscription", alterConfigs(m, 1, kmsg.ConfigResourceTypeClientMetrics, "s", setTo("metrics", "*")), nil)
		for name, tc := range map[string]struct {
			version int16
			types   []int8
			want    []string
			err     *kerr.Error
		}{
			"all":                 {version: 1, want: []string{"32 g", "16 s", "8 1", "8 2", "8 3", "4 1", "4 2", "4 3", "2 t", "2 u"}},
			"topics and groups":   {version: 1, types: []int8{2, 32, 2}, want: []string{"32 g", "2 t", "2 u"}},
			"loggers and metrics": {version: 1, types: []int8{8, 16}, want: []string{"16 s", "8 1", "8 2", "8 3"}},
			"an unknown type":     {version: 1, types: []int8{2, 3}, err: kerr.UnsupportedVersion},
			"version 0":           {want: []string{"16 s"}},
		} {
			resp := sim.Ask[*kmsg.ListConfigResourcesResponse](m, &kmsg.ListConfigResourcesRequest{Version: tc.version, ResourceTypes: tc.types})
			var got []string
			for _, r := range resp.ConfigResources {
				got = append(got, fmt.Sprint(r.Type, " ", r.Name))
			}
			wantCode(t, name, resp.ErrorCode, tc.err)
			equal(t, name, got, tc.want)
		}
	})
}
