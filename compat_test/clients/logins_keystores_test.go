//go:build ecosystem

package clients_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// makeStores has a CA sign for a broker and a client, and packs the result in the usual ways.
const makeStores = `
keytool() { command keytool -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -noprompt "$@"; }
ec='-newkey ec -pkeyopt ec_paramgen_curve:P-256'
leaf() {
	openssl req -x509 $3 -noenc -keyout $1.key -out $1.crt -subj "$2" -CA ca.crt -CAkey ca.key \
		-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1
}
openssl req -x509 $ec -noenc -keyout ca.key -out ca.crt -subj /CN=CA
openssl req -x509 $ec -noenc -keyout stranger.key -out stranger.crt -subj /CN=stranger
leaf broker /CN=broker '-newkey rsa:2048'
leaf renewed /CN=renewed '-newkey ed25519'
leaf alice '/C=DE/O=Acme, Inc./CN=Alice/emailAddress=a@b' "$ec"
leaf bob /CN=Bob "$ec"

cat broker.key broker.crt > plain.pem
cat renewed.key renewed.crt > renewed.pem
openssl rsa -in broker.key -traditional | cat broker.crt - > pkcs1.pem
openssl pkcs8 -topk8 -in broker.key -passout pass:key-secret | cat - broker.crt > aes.pem
openssl pkcs8 -topk8 -in broker.key -passout pass:key-secret -v1 PBE-SHA1-3DES | cat - broker.crt > 3des.pem

p12='openssl pkcs12 -export -passout pass:store-secret'
$p12 -in broker.crt -inkey broker.key -certfile ca.crt -name broker -out openssl.p12
$p12 -in broker.crt -inkey broker.key -legacy -out legacy.p12
$p12 -in ca.crt -nokeys -out openssl-trust.p12

cp openssl.p12 keytool.p12
keytool -importcert -alias ca -file ca.crt -keystore keytool.p12 -storepass store-secret
keytool -importcert -alias ca -file ca.crt -keystore trust.p12 -storepass store-secret
keytool -importcert -alias ca -file ca.crt -keystore trust.jks -storepass store-secret -storetype JKS
keytool -importkeystore -srckeystore openssl.p12 -srcstorepass store-secret -srcalias broker \
	-destkeystore keytool.jks -deststoretype JKS -deststorepass store-secret -destkeypass key-secret
`

// One broker has a listener with mutual TLS for each way to store its key and its trust.
func TestKeyStoresOfKeytoolAndOpenSSL(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	script := exec.Command("sh", "-ec", makeStores)
	script.Dir = dir
	_, err := rig.Run(rig.Context(t), script)
	must.NoError(t, err)

	const keyPassword, storePassword, trustPassword = "key.password=key-secret", "keystore.password=store-secret", "truststore.password=store-secret"
	stores := []struct {
		keys, trust string
		settings    []string
	}{
		{"plain.pem", "ca.crt", nil},
		{"pkcs1.pem", "trust.jks", nil},
		{"aes.pem", "trust.jks", []string{keyPassword, trustPassword}},
		{"3des.pem", "trust.p12", []string{keyPassword, trustPassword}},
		{"openssl.p12", "openssl-trust.p12", []string{storePassword, trustPassword}},
		{"legacy.p12", "ca.crt", []string{storePassword}},
		{"keytool.p12", "keytool.p12", []string{storePassword, trustPassword}},
		{"keytool.jks", "ca.crt", []string{storePassword, keyPassword}},
	}

	c, err := kserve.Prepare(kserve.Options{Brokers: 1, Settings: []string{
		"ssl.client.auth=required", "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		`super.users=User:ANONYMOUS;User:1.2.840.113549.1.9.1=#1603614062,CN=Alice,O=Acme\, Inc.,C=DE`,
	}})
	must.NoError(t, err)
	addrs, err := c.ReservePorts(len(stores))
	must.NoError(t, err)
	n := c.Node(1)
	listeners, protocols := "PLAINTEXT://"+n.Addrs[0], "PLAINTEXT:PLAINTEXT"
	for i, s := range stores {
		listeners, protocols = fmt.Sprintf("%s,L%d://%s", listeners, i, addrs[i]), fmt.Sprintf("%s,L%d:SSL", protocols, i)
		for _, setting := range append(s.settings, "keystore.location="+filepath.Join(dir, s.keys), "truststore.location="+filepath.Join(dir, s.trust)) {
			n.Command = append(n.Command, "--set", fmt.Sprintf("listener.name.l%d.ssl.%s", i, setting))
		}
	}
	n.Command[slices.Index(n.Command, "--listen")+1] = listeners
	n.Command = append(n.Command, "--set", "listener.security.protocol.map="+protocols)
	c.StartFor(t)

	for i, s := range stores {
		for user, want := range map[string]string{"alice": "broker allows", "bob": "broker denies", "stranger": "refused"} {
			if got, err := visit(t, dir, addrs[i], user); got != want {
				t.Errorf("%s with %s, for %s: %s (%v), want %s", s.keys, s.trust, user, got, err, want)
			}
		}
	}

	becomes := func(user, want string) {
		t.Helper()
		clustertest.Eventually(t, func() error {
			if got, err := visit(t, dir, addrs[0], user); got != want {
				return fmt.Errorf("for %s: %s (%w), want %s", user, got, err, want)
			}
			return nil
		})
	}
	must.NoError(t, os.Rename(filepath.Join(dir, "renewed.pem"), filepath.Join(dir, "plain.pem")))
	becomes("alice", "renewed allows")
	if log, err := n.Log(); err != nil || !strings.Contains(log, "CN=stranger") || strings.Contains(log, "-secret") {
		t.Errorf("the log must name the stranger, and no password: %v\n%s", err, log)
	}
}

// visit connects with a user's certificate, and tells which one the broker showed and whether it
// lets the user see the ACLs.
func visit(t *testing.T, dir, addr, user string) (string, error) {
	t.Helper()
	own, err := tls.LoadX509KeyPair(filepath.Join(dir, user+".crt"), filepath.Join(dir, user+".key"))
	must.NoError(t, err)
	ca, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
	must.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own, nil }}}
	conn, err := dialer.DialContext(rig.Context(t), "tcp", addr)
	if err != nil {
		return "unreachable", err
	}
	defer conn.Close()

	req := kmsg.NewPtrDescribeACLsRequest()
	req.Version, req.ResourceType, req.ResourcePatternType = 2, kmsg.ACLResourceTypeAny, kmsg.ACLResourcePatternTypeAny
	req.Operation, req.PermissionType = kmsg.ACLOperationAny, kmsg.ACLPermissionTypeAny
	resp, err := (&raw.Conn{Conn: conn}).Do(rig.Context(t), req)
	if err != nil {
		return "refused", err // under TLS 1.3 the client learns it only now
	}
	shown := conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Subject.CommonName
	if resp.(*kmsg.DescribeACLsResponse).ErrorCode != 0 {
		return shown + " denies", nil
	}
	return shown + " allows", nil
}
