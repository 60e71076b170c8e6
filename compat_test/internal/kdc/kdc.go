// Package kdc runs MIT's Kerberos KDC on loopback, with a configuration and a database of its own. It needs Debian's
// packages krb5-kdc and krb5-admin-server.
package kdc

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// Name is the realm's name.
const Name = "KSERVE.TEST"

// config serves as krb5.conf and as kdc.conf. Nobody looks anything up in the DNS, and the KDC speaks only TCP, because
// the rig holds the UDP port of the same number. Each principal has a key of RFC 8009 and one of RFC 3962.
const config = `[libdefaults]
  default_realm = KSERVE.TEST
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  rdns = false
  qualify_shortname = ""
  udp_preference_limit = 1
[realms]
  KSERVE.TEST = {
    kdc = %[1]s
    kdc_listen = ""
    kdc_tcp_listen = %[1]s
    database_name = %[2]s/database
    key_stash_file = %[2]s/stash
    acl_file = /dev/null
    supported_enctypes = aes256-cts-hmac-sha384-192:normal aes256-cts-hmac-sha1-96:normal
    default_principal_flags = +preauth
  }
[logging]
  kdc = STDERR
`

// Realm is a running KDC.
type Realm struct {
	t   testing.TB
	dir string
}

// Start runs a KDC until the test ends, and writes a keytab for each of the principals.
func Start(t testing.TB, principals ...string) *Realm {
	t.Helper()
	c := must.Value(rig.NewCluster())
	r, addr := &Realm{t, c.Dir}, must.Value(c.ReservePorts(1))[0]
	must.NoError(t, os.WriteFile(r.ConfigFile(), fmt.Appendf(nil, config, addr, c.Dir), 0o600))
	r.run("/usr/sbin/kdb5_util", "create", "-s", "-P", "the master key")
	for _, name := range principals {
		r.run("/usr/sbin/kadmin.local", "addprinc", "-randkey", name)
		r.NewKeys(name)
	}
	c.AddNode().Command = r.Command("/usr/sbin/krb5kdc", "-n").Args
	c.StartFor(t)
	must.NoError(t, rig.Await(rig.Context(t), func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
	return r
}

// ConfigFile returns the path of the realm's krb5.conf.
func (r *Realm) ConfigFile() string { return filepath.Join(r.dir, "krb5.conf") }

// Keytab returns the path of a principal's keytab.
func (r *Realm) Keytab(name string) string {
	return filepath.Join(r.dir, strings.ReplaceAll(name, "/", "_")+".keytab")
}

// NewKeys gives a principal new keys, and adds them to its keytab.
func (r *Realm) NewKeys(name string) {
	r.run("/usr/sbin/kadmin.local", "ktadd", "-k", r.Keytab(name), name)
}

// Command returns a command that knows only this realm, and has a ticket cache of its own.
func (r *Realm) Command(line ...string) *exec.Cmd {
	variables := []string{
		"KRB5_CONFIG=" + r.ConfigFile(), "KRB5_KDC_PROFILE=" + r.ConfigFile(), "KRB5CCNAME=" + filepath.Join(r.t.TempDir(), "tickets"),
	}
	return exec.Command("env", append(variables, line...)...)
}

func (r *Realm) run(line ...string) {
	r.t.Helper()
	_, err := rig.Run(rig.Context(r.t), r.Command(line...))
	must.NoError(r.t, err)
}
