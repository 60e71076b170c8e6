package security_test

import (
	"encoding/binary"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/security/kerberos"
	"github.com/kserve-broker/kserve/security/kerberos/kerberostest"
)

func keytabEntry(realm *kerberostest.Realm, principal string) []string {
	entry := `.gssapi.sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true ` +
		`keyTab="` + strings.ReplaceAll(realm.Keytab(principal), `\`, "/") + `" principal="` + principal + `";`
	return []string{"listener.name.c" + entry, "listener.name.sasl_plaintext" + entry}
}

// The nodes start with a secret, since the KDC needs the cluster's network. They then restart without one.
func TestNodesLogInToEachOtherWithKerberos(t *testing.T) {
	layout := sim.Layout{Brokers: 3, Secured: true, Settings: []string{
		"controller.listener.names=C", "listener.security.protocol.map=C:SASL_PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
	}}
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		realm := kerberostest.New(t, "kafka/n1", "kafka/n2", "kafka/n3", "mallory")
		realm.Serve(t, must.Value(c.Net.Host("kdc").Listen(kerberostest.KDCAddr)))
		shared := []string{
			"cluster.secret", "sasl.enabled.mechanisms=GSSAPI,PLAIN", "connections.max.reauth.ms=10000",
			"sasl.kerberos.service.name=kafka", "java.security.krb5.conf=" + realm.ConfigFile(),
		}
		for _, m := range c.Machines() {
			m.Kill()
		}
		for _, m := range c.Machines() {
			host, _, _ := strings.Cut(m.Addr(), ":")
			m.Set(append(keytabEntry(realm, "kafka/"+host), shared...)...)
			m.Start()
		}
		c.AwaitReady()
		c.CreateTopic("t", []int32{1, 2, 3}, "min.insync.replicas=3")
		for range 3 { // past the lifetime of the followers' logins
			c.Node(1).Produce("t", -1, "replicated")
			time.Sleep(8 * time.Second)
		}
		if strings.Contains(c.History.String(), "refusing") {
			t.Error("a node was refused")
		}

		// The followers' tickets are now of no use, and they must find that out.
		realm.SetKey("kafka/n1")
		time.Sleep(20 * time.Second)
		c.Node(1).Produce("t", -1, "after the change of keys")
		wantLogged(t, c, "decrypts the ticket")

		impostor := c.AddBroker(append(keytabEntry(realm, "mallory"), shared...)...)
		time.Sleep(10 * time.Second)
		if c.Metadata().Broker(impostor.ID) != nil {
			t.Error("a user of the realm has joined as a node")
		}
		wantLogged(t, c, `"User:mallory" is not known as a node`)
		impostor.Wipe()
	})
}

// After SaslHandshake 0, the tokens have no header. A client would take an empty answer to its last one for a response.
func TestAnOldClientsLastKerberosTokenIsNotAnswered(t *testing.T) {
	realm := kerberostest.New(t, "kafka/n1", "carol")
	settings := slices.Concat(keytabEntry(realm, "kafka/n1")[1:],
		[]string{"sasl.enabled.mechanisms=GSSAPI,PLAIN", "java.security.krb5.conf=" + realm.ConfigFile()})
	sim.Run(t, secured(settings...), func(t *testing.T, c *sim.Cluster) {
		realm.Serve(t, must.Value(c.Net.Host("kdc").Listen(kerberostest.KDCAddr)))
		carol := kerberos.Settings{Principal: "carol", Keytab: realm.Keytab("carol"), ConfigFile: realm.ConfigFile(), ServiceName: "kafka"}
		tickets := must.Value(kerberos.Open(carol, slog.Default())).Tickets(c.Net.Host(sim.ClientHost))
		login, old := must.Value(tickets.Initiate(t.Context(), "n1")), dial(t, c)
		old.handshake(0, "GSSAPI", nil)
		var answer []byte
		for _, answered := range []bool{true, true, false} {
			token, _, err := login.Step(answer)
			must.NoError(t, err)
			must.Value(old.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...)))
			if answered {
				var size uint32
				must.NoError(t, binary.Read(old, binary.BigEndian, &size))
				answer = must.Value(io.ReadAll(io.LimitReader(old, int64(size))))
			}
		}
		old.wantServed(true)
	})
}
