package kerberos

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/security/kerberos/kerberostest"
)

func write(t *testing.T, path, content string) string {
	t.Helper()
	must.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestKrb5Conf(t *testing.T) {
	included := t.TempDir()
	write(t, filepath.Join(included, "realm.conf"), "[libdefaults]\ndefault_realm = HOME\n")
	write(t, filepath.Join(included, "a.conf.bak"), "[libdefaults]\ndefault_realm = OLD\n")
	text := "# A comment\nincludedir " + included + `
[libdefaults]
  dns_canonicalize_hostname = fallback
  default_realm = LATER
  clockskew = 120
[realms]
  HOME = {
    kdc = one.test
    auth_to_local_names = {
      kdc = nobody
    }
    ; kdc = old.test
    kdc = "two.test:750"
    kdc = [::1] # a comment
  }
  AWAY =
  {
    kdc=three.test
  }
[appdefaults]
  HOME = {
    kdc = none.test
  }`
	want := realmConfig{"HOME", 2 * time.Minute, map[string][]string{
		"HOME": {"one.test:88", "two.test:750", "[::1]:88"}, "AWAY": {"three.test:88"},
	}}
	for name, content := range map[string]string{"Unix": text, "Windows": "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")} {
		got, err := readRealmConfig(write(t, filepath.Join(t.TempDir(), "krb5.conf"), content))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestFilesThatCannotBeUsed(t *testing.T) {
	realm, dir := kerberostest.New(t, service), t.TempDir()
	keytab, config := realm.Keytab(service), realm.ConfigFile()
	whole := string(must.Value(os.ReadFile(keytab)))
	in := func(name string) string { return filepath.Join(dir, name) }
	for want, s := range map[string]Settings{
		"the keytab cannot be read": {Principal: service, Keytab: in("absent"), ConfigFile: config},
		"is not a whole keytab":     {Principal: service, Keytab: write(t, in("cut"), whole[:len(whole)-1]), ConfigFile: config},
		"write one with kadmin":     {Principal: service, Keytab: config, ConfigFile: config},
		`principals ["kafka/n1@`:    {Principal: "kafka/n2", Keytab: keytab, ConfigFile: config},
		"has no realm":              {Principal: service, Keytab: keytab, ConfigFile: write(t, in("empty"), "")},
		"includes itself":           {Principal: service, Keytab: keytab, ConfigFile: write(t, in("loop"), "include "+in("loop"))},
		"clockskew is not a time":   {Principal: service, Keytab: keytab, ConfigFile: write(t, in("skew"), "[libdefaults]\nclockskew = 0")},
	} {
		_, err := Open(s, slog.Default())
		if text := fmt.Sprint(err); !strings.Contains(text, want) || bytes.Contains([]byte(text), realm.Key(service).KeyValue[:8]) {
			t.Errorf("got %q, want %q", text, want)
		}
	}
}
