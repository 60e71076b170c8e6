package inspect_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/sim"
)

func TestAClientThatMatchesASubscriptionShowsItsMetrics(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3}, func(t *testing.T, s *sim.Server) {
		admin := s.Client()
		advertised := func() bool {
			resp, err := kmsg.NewPtrApiVersionsRequest().RequestWith(t.Context(), admin)
			must.NoError(t, err)
			return slices.ContainsFunc(resp.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
				return api.ApiKey == kmsg.PushTelemetry.Int16()
			})
		}
		sim.Equal(t, "advertised without a subscription", advertised(), "false")
		s.Want("GET telemetry", 200, `"subscriptions":[],"total":0,"gaps":[],"instances":[]`)

		_, err := admin.Request(t.Context(), &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeClientMetrics, ResourceName: "tills",
			Configs: []kmsg.AlterConfigsRequestResourceConfig{
				{Name: "metrics", Value: new("org.apache.kafka.")}, {Name: "interval.ms", Value: new("1000")},
				{Name: "match", Value: new(`client_software_name=shop,client_software_version=1\..*`)},
			},
		}}})
		must.NoError(t, err)
		sim.Equal(t, "advertised with one", advertised(), "true")
		s.Want(`POST topics {"name":"t"}`, 201, "")
		produce := func(id, version string) *kgo.Client { // The test cluster's own clients push nothing.
			c, err := kgo.NewClient(kgo.SeedBrokers(s.Addrs()...), kgo.Dialer(s.Dial), kgo.ClientID(id), kgo.SoftwareNameAndVersion("shop", version))
			must.NoError(t, err)
			t.Cleanup(c.Close)
			must.NoError(t, c.ProduceSync(t.Context(), &kgo.Record{Topic: "t"}).FirstErr())
			return c
		}
		till := produce("till", "1.2")
		produce("newer", "2.1")
		time.Sleep(5 * time.Second)
		till.Close()

		list := sim.Get[inspect.InstanceList](s.API, "telemetry")
		if list.Total != 1 || list.Instances[0].ClientID != "till" || !list.Instances[0].Terminated || list.Instances[0].Series == 0 {
			t.Fatalf("the instances are %+v", list)
		}
		s.Want("GET telemetry?search=newer", 200, `"subscriptions":["tills"],"total":0`)
		path := "telemetry/" + list.Instances[0].Instance
		created := sim.Get[inspect.InstanceMetrics](s.API, path+"?search=producer.connection.creation.total")
		if created.Total != 1 || created.Metrics[0].Kind != "sum" || created.Metrics[0].Value < 1 {
			t.Errorf("of %+v, the search found %+v", sim.Get[inspect.InstanceMetrics](s.API, path).Metrics, created.Metrics)
		}

		time.Sleep(11 * time.Minute)
		s.Want("GET "+path, 404, "has been forgotten")
	})
}
