package handlers_test

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/security/certs"
)

func directoryProvider(allowed string) []string {
	return []string{
		"config.providers=dir", "config.providers.dir.param.allowed.paths=" + allowed,
		"config.providers.dir.class=org.apache.kafka.common.config.provider.DirectoryConfigProvider",
	}
}

func writeSecret(t *testing.T, dir, name, content string) string {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return "${dir:" + dir + ":" + name + "}"
}

func wantAlterationRefused(t *testing.T, m *sim.Machine, broker string, a alteration, reason string) {
	t.Helper()
	r := sim.Ask[*kmsg.IncrementalAlterConfigsResponse](m, alterRequest(1, kmsg.ConfigResourceTypeBroker, broker, a)).Resources[0]
	if r.ErrorCode != kerr.InvalidRequest.Code {
		t.Errorf("%s=%s: got %s, want a refusal", a.Name, *a.Value, codeText(r.ErrorCode))
	} else if !strings.Contains(*r.ErrorMessage, reason) || strings.Contains(*r.ErrorMessage, "hunter2") {
		t.Errorf("%s=%s: got %q, want it to say %q and show no secret", a.Name, *a.Value, *r.ErrorMessage, reason)
	}
}

func TestAListenerFollowsAStoredPlaceholder(t *testing.T) {
	const location = "listener.name.ssl.ssl.keystore.location"
	allowed, outside := t.TempDir(), t.TempDir()
	var keys [3]config.PEM
	var paths [3]string
	for i := range keys {
		var err error
		keys[i], err = certs.Auto(vfs.NewMem(), "tls", nil)
		if err != nil {
			t.Fatal(err)
		}
		name := fmt.Sprintf("hunter2-%d.pem", i)
		writeSecret(t, outside, name, keys[i].Key+keys[i].Chain)
		paths[i] = filepath.Join(outside, name)
	}
	layout := sim.Layout{Brokers: 1, Settings: append(directoryProvider(allowed),
		"listeners=PLAINTEXT://n1:9092,SSL://n1:9094,QUORUM://n1:9093", "controller.listener.names=QUORUM",
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,QUORUM:SSL",
		"ssl.keystore.location="+writeSecret(t, allowed, "first", paths[0]),
		"cluster.secret="+writeSecret(t, allowed, "secret", "hunter2 hunter2 hunter2"),
	)}
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		wantShown := func(when string, i int) {
			t.Helper()
			time.Sleep(2 * time.Second) // a listener looks for changes once a second
			conn, err := c.Net.Host("client").Dial(t.Context(), "n1:9094")
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			client := tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
			if err := client.Handshake(); err != nil {
				t.Fatalf("%s: %v", when, err)
			}
			if want, _ := pem.Decode([]byte(keys[i].Chain)); string(client.ConnectionState().PeerCertificates[0].Raw) != string(want.Bytes) {
				t.Errorf("%s: the listener does not show certificate %d", when, i)
			}
		}
		wantAlterationRefused(t, m, "1", setTo(location, writeSecret(t, outside, "path", paths[1])), "allowed.paths")
		wantAlterationRefused(t, m, "1", setTo(location, writeSecret(t, allowed, "other", "hunter2")), "cannot be read")
		wantAlterationRefused(t, m, "1", setTo("config.providers.dir.param.allowed.paths", outside), "where the broker is started")
		wantAlterationRefused(t, m, "", setTo("plugin.password", "${env:HOME}"), "no config provider")
		wantShown("at the start", 0)

		stored := writeSecret(t, allowed, "path", paths[1])
		wantCode(t, "storing", alterConfigs(m, 1, kmsg.ConfigResourceTypeBroker, "1", setTo(location, stored)), nil)
		equal(t, "what is stored", c.Metadata().Overrides(1)[location], stored)
		equal(t, "what is described", valueOf(m, kmsg.ConfigResourceTypeBroker, "1", location), stored)
		wantShown("once it is stored", 1)

		if err := os.Remove(filepath.Join(allowed, "path")); err != nil {
			t.Fatal(err)
		}
		wantShown("without the secret", 1)
		m.Kill()
		m.Start()
		c.AwaitReady()
		wantShown("after a restart without the secret", 0)
		wantCode(t, "altering another setting", alterConfigs(m, 1, kmsg.ConfigResourceTypeBroker, "1", setTo("log.retention.ms", "5")), nil)

		writeSecret(t, allowed, "path", paths[2])
		wantShown("with a new secret", 2)
		if log := c.History.String(); !strings.Contains(log, "cannot be filled in") || strings.Contains(log, "hunter2") {
			t.Error("the log must say that the placeholder failed, and show no secret")
		}
	})
}

func TestAPlaceholderIsStoredOnlyWhereItIsUnderstood(t *testing.T) {
	dir := t.TempDir()
	password := setTo("listener.name.plaintext.ssl.key.password", writeSecret(t, dir, "password", "hunter2"))
	sim.Run(t, sim.Layout{Brokers: 1, OldRelease: true, Settings: directoryProvider(dir)}, func(t *testing.T, c *sim.Cluster) {
		wantAlterationRefused(t, c.Node(1), "1", password, "upgrade every node")
	})
	sim.Run(t, sim.Layout{Brokers: 2, Controllers: 1, Settings: directoryProvider(dir)}, func(t *testing.T, c *sim.Cluster) {
		if err := c.Node(2).Stop(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		wantAlterationRefused(t, c.Node(1), "2", password, "start it")
	})
}
