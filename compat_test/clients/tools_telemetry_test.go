//go:build ecosystem

package clients_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
)

// The parts share one JVM.
func TestKafkaToolsSubscribeToMetricsSetLoggersAndMeetQuotas(t *testing.T) {
	c, err := kserve.Prepare(kserve.Options{Brokers: 1})
	must.NoError(t, err)
	api := serveHTTP(t, c)
	c.StartFor(t)
	clustertest.CreateTopic(t, c, raw.Topic{Name: "orders", Replicas: []int32{1}})
	tools := newToolbox(t, c)
	get := func(path string, answer any) {
		resp, err := http.Get("http://" + api + "/api/v1/" + path)
		must.NoError(t, err)
		defer resp.Body.Close()
		must.NoError(t, json.NewDecoder(resp.Body).Decode(answer))
	}

	tools.run(kafka.ClientMetrics, "--alter --name tills --metrics org.apache.kafka.producer. --interval 200 --match client_id=till.*").
		has("Altered client metrics config for tills")
	tools.run(kafka.ClientMetrics, "--list").is("tills")
	tools.run(kafka.ClientMetrics, "--describe --name tills").has(`interval.ms=200`, `match=client_id=till\.\*`)
	tools.run(kafka.ProducerPerformance, "--topic orders --num-records 40 --record-size 10 --throughput 20 --command-property client.id=till-1")
	var list inspect.InstanceList
	get("telemetry", &list)
	if list.Total != 1 || list.Instances[0].Software != "apache-kafka-java" {
		t.Fatalf("the instances are %+v", list)
	}
	var sent inspect.InstanceMetrics
	get("telemetry/"+list.Instances[0].Instance+"?search=producer.topic.record.send.total", &sent)
	// Only a producer that was between two pushes when it closed has sent its last values.
	if sent.Total != 1 || fmt.Sprint(sent.Metrics[0].Labels) != "[{topic orders}]" || sent.Metrics[0].Value < 20 || sent.Metrics[0].Value > 40 {
		t.Errorf("of 40 records, the producer's metrics say %+v", sent.Metrics)
	}
	tools.run(kafka.ClientMetrics, "--delete --name tills").has("Deleted client metrics config for tills")
	tools.run(kafka.ClientMetrics, "--list").is("")

	tools.run(kafka.Configs, "--alter --broker-logger 1 --add-config kafka.log=DEBUG").has("^Completed updating")
	tools.run(kafka.Configs, "--describe --broker-logger 1").has("kafka.log.remote=DEBUG", "root=INFO")

	plan := filepath.Join(t.TempDir(), "plan.json")
	must.NoError(t, os.WriteFile(plan,
		fmt.Appendf(nil, `{"partitions":[{"topic":"orders","partition":0,"replicas":[1],"log_dirs":[%q]}]}`, c.Node(1).Dir), 0o600))
	tools.run(kafka.Reassign, "--execute --reassignment-json-file "+plan).has("Successfully started moving log directory")
	tools.run(kafka.Reassign, "--verify --reassignment-json-file "+plan).has("Reassignment of replica orders-0-1 completed successfully")

	// The first topic overdraws the burst of 11. Kafka's tool does not retry, and shows the refusal.
	tools.run(kafka.Configs, "--alter --client-defaults --add-config controller_mutation_rate=1").has("^Completed updating")
	settings := filepath.Join(t.TempDir(), "admin.properties")
	must.NoError(t, os.WriteFile(settings, []byte("client.id=deployer"), 0o600))
	tools.run(kafka.Topics, "--create --topic wide --partitions 100 --command-config "+settings).is(`Created topic wide\.`)
	out, err := kafka.Topics.Run(t.Context(), "", "--bootstrap-server", tools.broker, "--create", "--topic", "next", "--command-config", settings)
	printout{t, "kafka-topics", fmt.Sprint(out, err)}.has("over its controller_mutation_rate")
}
