package handlers_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/security/certs"
)

func TestSettingsAndPagesAreAuthorizedForEachResource(t *testing.T) {
	const ofTopic, ofBroker, ofGroup = kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeGroupConfig
	layout := sim.Layout{Brokers: 1, Secured: true, Settings: []string{
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "sasl.user.alice=pw",
	}}
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		for _, name := range []string{"hers", "hidden", "visible"} {
			newTopic(t, m, name, 1)
		}
		for name, op := range map[string]kmsg.ACLOperation{"hers": kmsg.ACLOperationAlterConfigs, "visible": kmsg.ACLOperationDescribe} {
			wantCode(t, "granting", sim.Ask[*kmsg.CreateACLsResponse](m, &kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{{
				ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
				Principal: "User:alice", Host: "*", Operation: op, PermissionType: kmsg.ACLPermissionTypeAllow,
			}}}).Results[0].ErrorCode, nil)
		}
		alice, err := m.Login("alice", "pw")
		if err != nil {
			t.Fatal(err)
		}
		ask := func(req kmsg.Request) kmsg.Response {
			resp, err := alice.Do(t.Context(), req)
			if err != nil {
				t.Fatal(err)
			}
			return resp
		}

		var got []string
		for _, r := range ask(&kmsg.AlterConfigsRequest{Version: 2, Resources: []kmsg.AlterConfigsRequestResource{
			replacing(ofTopic, "visible", "retention.ms=5"), replacing(ofTopic, "hers", "retention.ms=5"),
			replacing(ofTopic, "unknown"), replacing(ofBroker, ""), replacing(ofGroup, "hers"),
		}}).(*kmsg.AlterConfigsResponse).Resources {
			got = append(got, codeText(r.ErrorCode))
		}
		equal(t, "altering", got, []string{
			"TOPIC_AUTHORIZATION_FAILED", "no error", "TOPIC_AUTHORIZATION_FAILED", "CLUSTER_AUTHORIZATION_FAILED", "GROUP_AUTHORIZATION_FAILED",
		})
		equal(t, "her topic", valueOf(m, ofTopic, "hers", "retention.ms"), "5")
		equal(t, "the other", valueOf(m, ofTopic, "visible", "retention.ms"), "604800000")

		described := ask(&kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: ofTopic, ResourceName: "hers"}, {ResourceType: ofTopic, ResourceName: "visible"},
		}}).(*kmsg.DescribeConfigsResponse).Resources
		wantCode(t, "describing hers", described[0].ErrorCode, nil)
		wantCode(t, "describing the other", described[1].ErrorCode, kerr.TopicAuthorizationFailed)

		page := func(names ...string) string {
			return pageText(ask(pageRequest(1, nil, names...)).(*kmsg.DescribeTopicPartitionsResponse))
		}
		equal(t, "all topics, with no cursor that names a hidden one", page(), "visible:0")
		equal(t, "named topics", page("hidden", "visible", "x"), "visible:0 hidden:TOPIC_AUTHORIZATION_FAILED x:TOPIC_AUTHORIZATION_FAILED")
	})
}

func TestABrokerRefusesTLSSettingsThatItCannotUse(t *testing.T) {
	const own = "listener.name.ssl.ssl."
	dir := t.TempDir()
	made, err := certs.Auto(vfs.NewMem(), "tls", nil)
	first, second := filepath.Join(dir, "first.pem"), filepath.Join(dir, "second.pem")
	for _, path := range []string{first, second} {
		err = errors.Join(err, os.WriteFile(path, []byte(made.Key+made.Chain), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	layout := sim.Layout{Brokers: 1, Settings: []string{
		"listeners=PLAINTEXT://n1:9092,SSL://n1:9094,QUORUM://n1:9093", "controller.listener.names=QUORUM",
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,QUORUM:SSL", "cluster.secret=known to the nodes alone",
		"ssl.keystore.type=PEM", "ssl.keystore.location=" + first,
	}}
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		for reason, a := range map[string]alteration{
			"missing.pem":        setTo(own+"keystore.location", filepath.Join(dir, "missing.pem")),
			"whose certificates": setTo(own+"client.auth", "required"),
			"does not exist":     setTo("listener.name.sll.ssl.client.auth", "required"),
			"looks like":         setTo(own+"client.auht", "required"),
			"leaves no cipher":   setTo("listener.name.plaintext.ssl.cipher.suites", "TLS_RSA_WITH_RC4_128_SHA"),
			"are both set":       setTo(own+"keystore.key", "hunter2"),
		} {
			r := sim.Ask[*kmsg.IncrementalAlterConfigsResponse](m, alterRequest(1, kmsg.ConfigResourceTypeBroker, "1", a)).Resources[0]
			if r.ErrorCode != kerr.InvalidRequest.Code || !strings.Contains(*r.ErrorMessage, reason) || strings.Contains(*r.ErrorMessage, "hunter2") {
				t.Errorf("%s: got %s, want a refusal that says %q and shows no secret", a.Name, codeText(r.ErrorCode), reason)
			}
		}
		replace := func(path string) []string {
			return replaceConfigs(m, 2, false, replacing(kmsg.ConfigResourceTypeBroker, "1", own+"keystore.location="+path))
		}
		equal(t, "a directory", replace(dir), []string{"1: INVALID_REQUEST"})
		equal(t, "another file", replace(second), []string{"1: no error"})
	})
}
