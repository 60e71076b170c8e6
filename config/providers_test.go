package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/config/source"
)

// hidden is what the providers of these tests give. No message and no description may hold it.
const hidden = "hunter2-hunter2-hunter2"

const (
	fileProvider      = "org.apache.kafka.common.config.provider.FileConfigProvider"
	directoryProvider = "org.apache.kafka.common.config.provider.DirectoryConfigProvider"
	envVarProvider    = "org.apache.kafka.common.config.provider.EnvVarConfigProvider"

	maxFileBytes = 1 << 20
)

// secrets is a directory whose folder "mount" is laid out as Kubernetes lays out a secret's volume.
type secrets struct {
	t    *testing.T
	root string
}

func newSecrets(t *testing.T) secrets {
	s := secrets{t, t.TempDir()}
	s.write("mount/..v1/password", hidden+"\n")
	s.write("mount/..v1/all.properties", "secret = "+hidden+"\nempty=\ncount=7\nodd=a${env:TEST_SECRET}b\nwith\\:colon=c\n")
	s.write("mount/..v1/broken.properties", `a=\u`+hidden)
	s.write("mount/..v1/large", strings.Repeat("x", maxFileBytes+1))
	s.write("mount/..v1/half", strings.Repeat("x", maxFileBytes/2+1))
	s.write("mount-beside/password", hidden)
	s.link("..v1", "mount/..data")
	for _, name := range []string{"password", "all.properties", "broken.properties", "large", "half"} {
		s.link("..data/"+name, "mount/"+name)
	}
	s.link("../mount-beside/password", "mount/file-outside")
	s.link("../mount-beside", "mount/folder-outside")
	t.Setenv("TEST_SECRET", hidden)
	t.Setenv("TEST_EMPTY", " ")
	t.Setenv("NO_TEST_SECRET", hidden)
	return s
}

func (s secrets) write(name, content string) {
	path := filepath.Join(s.root, name)
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		s.t.Fatal(err)
	}
}

func (s secrets) link(target, name string) {
	path := filepath.Join(s.root, name)
	if err := cmp.Or(os.RemoveAll(path), os.Symlink(target, path)); err != nil {
		s.t.Fatal(err)
	}
}

func (s secrets) expand(text string) string {
	const plain = KafkaSecurityPackage + "plain.PlainLoginModule required"
	return strings.NewReplacer("<root>", s.root, "<mount>", filepath.Join(s.root, "mount"), "<plain>", plain).Replace(text)
}

// load loads the three providers, and then settings on lines of their own.
func (s secrets) load(lines string) (*Node, []string, error) {
	const providers = "config.providers=file, dir,env\n" +
		"config.providers.file.class=" + fileProvider + "\nconfig.providers.file.param.allowed.paths=<mount>\n" +
		"config.providers.dir.class=" + directoryProvider + "\nconfig.providers.dir.param.allowed.paths=<mount>\n" +
		"config.providers.env.class=" + envVarProvider + "\nconfig.providers.env.param.allowlist.pattern=OTHER|TEST_.*\n"
	var values []source.Value
	for line := range strings.Lines(s.expand(providers + lines)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		values = append(values, source.Value{Name: name, Text: value, Origin: "--set"})
	}
	return LoadChecked(values)
}

func (s secrets) mustLoad(lines string) *Node {
	s.t.Helper()
	n, warnings, err := s.load(lines)
	if err != nil || len(warnings) > 0 {
		s.t.Fatalf("%s: %v, %q", lines, err, warnings)
	}
	return n
}

func TestProvidersFillInPlaceholders(t *testing.T) {
	s := newSecrets(t)
	for value, want := range map[string]string{
		"${file:<mount>/all.properties:secret}":        hidden,
		"${file:<mount>/all.properties:with:colon}":    "c",
		"${file:<mount>/..data/all.properties:secret}": hidden,
		"${dir:<mount>:password}":                      hidden,
		"${dir:<mount>/:password}":                     hidden,
		"${env:TEST_SECRET}":                           hidden,
		"${env::TEST_SECRET}":                          hidden,
		"$${env:TEST_SECRET}-${dir:<mount>:password}}": "$" + hidden + "-" + hidden + "}",
		"${file:<mount>/all.properties:odd}":           "a${env:TEST_SECRET}b",
		"pa${ss":                                       "pa${ss",
		"$a{b}":                                        "$a{b}",

		"${dir:<root>/mount-beside:password}\nconfig.providers.dir.param.allowed.paths=":                         hidden,
		"${dir:<mount>:file-outside}\nconfig.providers.dir.param.allowed.paths=<mount>,<root>/mount-beside":      hidden,
		"${file:<mount>/all.properties:count}\nconfig.providers.file.param.allowed.paths=<mount>/all.properties": "7",
	} {
		if got := s.mustLoad("sasl.user.a=" + value).users()["a"]; !slices.Equal(got, []string{want}) {
			t.Errorf("%s: got %q, want %q", value, got, want)
		}
	}
}

func TestPlaceholdersWorkInEveryKindOfSetting(t *testing.T) {
	n := newSecrets(t).mustLoad(`listeners=SASL_PLAINTEXT://127.0.0.1:909${file:<mount>/all.properties:count}
		num.partitions=${file:<mount>/all.properties:count}
		log.retention.minutes=${file:<mount>/all.properties:count}
		cluster.secret=${env:TEST_SECRET}
		ssl.principal.mapping.rules=RULE:CN=(?<name>.*)/${name}/
		sasl.jaas.config=<plain> user_a="${dir:<mount>:password}" user_b="${file:<mount>/all.properties:odd}";`)
	if n.Listeners[0].Port != 9097 || n.NumPartitions != 7 || n.Topic(Dynamic{}, nil).RetentionMs != 420_000 || n.Security.Secret != hidden {
		t.Errorf("got %+v", n)
	}
	const want = ` user_a="` + hidden + `" user_b="a${env:TEST_SECRET}b";`
	if got := n.ListenerValue("SASL_PLAINTEXT", Plain, JAASConfig).Text; !strings.HasSuffix(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestProvidersCanBeDefinedByVariables(t *testing.T) {
	t.Setenv("KAFKA_SECRET", "really ${"+hidden+"}")
	load := func(pattern string) (*Node, error) {
		values, err := source.NewEnvironment([]string{
			"KAFKA_CONFIG_PROVIDERS=my-Env", "KAFKA_CONFIG_PROVIDERS_MY_ENV_CLASS=" + envVarProvider,
			"KAFKA_CONFIG_PROVIDERS_MY_ENV_PARAM_ALLOWLIST_PATTERN=" + pattern,
			"KAFKA_CLUSTER_SECRET=${my-Env:KAFKA_SECRET}", "KAFKA_SECRET=" + os.Getenv("KAFKA_SECRET"),
		}).Values()
		if err != nil {
			t.Fatal(err)
		}
		n, _, err := Load(values)
		return n, err
	}
	if n, err := load("KAFKA_.*"); err != nil || n.Security.Secret != os.Getenv("KAFKA_SECRET") {
		t.Errorf("got %+v, %v", n, err)
	}
	if _, err := load("KAFKA"); !strings.Contains(fmt.Sprint(err), "does not allow") {
		t.Errorf("got %v, want a refusal", err)
	}
}

const outside = "there is no such file within config.providers"

// unfillable holds values that a node refuses, at the start and at run time alike, with a part of the reason.
var unfillable = map[string]string{
	"${" + hidden + "}":                          "no config provider fills in",
	"${vault:" + hidden + ":key}":                "no config provider fills in",
	"${vault:" + hidden:                          "no config provider fills in",
	"${}":                                        "no config provider fills in",
	"${env:TEST_SECRET":                          "is not closed",
	"${dir:${env:TEST_SECRET}":                   "inside another",
	"${env:TEST_UNSET}":                          "no such variable",
	"${env:TEST_EMPTY}":                          "is empty",
	"${env:NO_TEST_SECRET}":                      "allowlist.pattern does not allow",
	"${env:OTHERS}":                              "allowlist.pattern does not allow",
	"${env:TEST_SECRET:-default}":                "has no path and no default",
	"${file:secret}":                             "has no path",
	"${file:<mount>/all.properties:absent}":      "has no such key",
	"${file:<mount>/all.properties:empty}":       "is empty",
	"${file:<mount>/broken.properties:a}":        "four hex digits",
	"${file:<mount>:a}":                          "not a regular file",
	"${dir:<mount>:large}":                       "is larger than",
	"${dir:<mount>:absent}":                      outside,
	"${dir:<mount>:..}":                          outside,
	"${dir:<mount>:../mount-beside/password}":    "not the name of a file",
	"${dir:<root>/mount-beside:password}":        outside,
	"${dir:<root>/mount-beside:absent}":          outside,
	"${dir:<mount>/../mount-beside:password}":    outside,
	"${dir:<mount>:file-outside}":                outside,
	"${dir:<mount>/folder-outside:password}":     outside,
	"${file:<mount>/folder-outside/password:a}":  outside,
	"${file:<mount>/../mount-beside/password:a}": outside,
}

func wantRefusal(t *testing.T, what string, err error, reason string) {
	t.Helper()
	if got := fmt.Sprint(err); !strings.Contains(got, reason) || strings.Contains(strings.ToLower(got), "hunter2") {
		t.Errorf("%s:\n got %v\nwant %s, and no secret", what, err, reason)
	}
}

func TestPlaceholdersThatStopTheStart(t *testing.T) {
	s := newSecrets(t)
	for value, reason := range unfillable {
		_, _, err := s.load("cluster.secret=" + value)
		wantRefusal(t, value, err, reason)
	}
	s.write("jaas.conf", s.expand(`KafkaServer { <plain> user_a="a${env:TEST_SECRET}"; };`))
	for lines, reason := range map[string]string{
		"cluster.secret=${env:TEST_SECRET}\nconfig.providers=":                       "no config provider fills in",
		"cluster.secret=${env:TEST_SECRET}\nconfig.providers.env.class=io.x.Secrets": "loads no Java classes",
		"cluster.secret=${a:b}\nconfig.providers=a":                                  "set config.providers.a.class",
		"cluster.secret=${dir:<mount>:half}${dir:<mount>:half}":                      "has more than",
		`sasl.jaas.config=<plain> user_a="${env:TEST_SECRET}" user_b="x${hunter2}";`: "no config provider fills in",
		"ssl.principal.mapping.rules=RULE:a/${vault:b}/":                             "no config provider fills in",
		"plugin.password=${hunter2}":                                                 "no config provider fills in",
		"sasl.user.${env=hunter2":                                                    "only values are filled in",
		"listeners=SASL_PLAINTEXT://:1\n" + JAASFile + "=<root>/jaas.conf":           "within a JAAS file",
		"config.providers.dir.param.allowed.paths=${env:TEST_SECRET}":                "own settings are not filled in",
		"config.providers.dir.param.allowed.paths=.":                                 "absolute paths that exist",
		"config.providers.dir.param.allowed.paths=<root>/absent":                     "absolute paths that exist",
		"config.providers.dir.param.allowed.paths=,":                                 "lists no path",
		"config.providers.env.param.allowlist.pattern=a)|(.*":                        "RE2",
		"config.providers.dir.param.allowed.path=<mount>":                            "is no setting of a config provider",
		"config.providers.dri.param.allowed.paths=<mount>":                           "is no setting of a config provider",
		"config.providers.env.param.allowed.paths=<mount>":                           "is no setting of a config provider",
	} {
		_, _, err := s.load(lines)
		wantRefusal(t, lines, err, reason)
	}
	s.mustLoad("config.providers=other\nconfig.providers.other.class=io.x.Unused\nconfig.providers.other.param.any=1")
}

func TestNoSettingTakesAPlaceholderAsItsValueOrShowsWhatItGave(t *testing.T) {
	s := newSecrets(t)
	const secured = "listeners=SASL_SSL://127.0.0.1:1\nssl.auto=true\nsasl.user.a=b\n"
	for _, name := range append(brokerNames(), "listener.name.sasl_ssl.ssl.cipher.suites") {
		if source.IsProviderSetting(name) {
			continue
		}
		_, _, err := Load(given(name + "=${a:b}"))
		wantRefusal(t, name, err, "no config provider fills in")

		for _, value := range []string{hidden, hidden + ":1", "a," + hidden, "RULE:(" + hidden + "/a/", "TLS_AES_128_GCM_SHA256," + hidden} {
			t.Setenv("TEST_SECRET", value)
			n, warnings, err := s.load(secured + name + "=${env:TEST_SECRET}")
			shown := fmt.Sprint(warnings, err)
			// A node's addresses and its directory are described, from whichever setting they came.
			if err == nil && name != listeners && name != "log.dir" {
				entries := slices.Concat(n.DescribeBroker(Dynamic{}), n.DescribeTopic(Dynamic{}, nil), n.DescribeGroup(Dynamic{}, nil))
				described, _ := json.Marshal(entries)
				shown += string(described)
			}
			if at := strings.Index(strings.ToLower(shown), "hunter2"); at >= 0 {
				t.Errorf("%s=%s shows: %.300s", name, value, shown[max(at-150, 0):])
			}
		}
	}
}

func TestABrokerDescribesItsPlaceholders(t *testing.T) {
	s := newSecrets(t)
	count := s.expand("${file:<mount>/all.properties:count}")
	n := s.mustLoad("node.id=" + count + "\nlog.retention.ms=" + count)
	if got := *entryNamed(t, n.DescribeBroker(Dynamic{}), nodeID).Value; got != count {
		t.Errorf("got %s, want the placeholder", got)
	}
	if e := entryNamed(t, n.DescribeTopic(Dynamic{}, nil), "retention.ms"); *e.Value != "7" || *e.Synonyms[0].Value != count {
		t.Errorf("got %s, want the value in force, and the placeholder as its synonym", render(e))
	}
}

const storedPassword = "listener.name.ssl.ssl.keystore.password"

// store checks a broker's own setting as the controller and that broker do.
func store(n *Node, old Overrides, name, value string) (Overrides, error) {
	next, err := AlterBroker(old, settingTo(name, value))
	if err != nil {
		return nil, err
	}
	return next, n.CheckPlaceholders(next, NewPlaceholders(old, next))
}

func TestAStoredPlaceholderReadsOnlyWhatTheStartAllows(t *testing.T) {
	s := newSecrets(t)
	n := s.mustLoad("")
	for value, reason := range unfillable {
		value = s.expand(value)
		_, err := store(n, nil, storedPassword, value)
		wantRefusal(t, value, err, reason)
		// Nothing rests on that check, as the node may since have been started with narrower limits.
		keys := n.TLS("SSL", Dynamic{Broker: Overrides{storedPassword: value, "config.providers.dir.param.allowed.paths": s.root}}).Keys
		if keys.Password != value {
			t.Errorf("%s was filled in", value)
		}
	}
	const variable = "${env:TEST_SECRET}"
	for _, tc := range []struct{ name, value, reason string }{
		{"config.providers", "mine", "define config providers where"},
		{"Config_Providers.dir.param.allowed.paths", "/", "define config providers where"},
		{"log.retention.ms", variable, "give the value itself"},
		{"ssl.protocol", variable, "give the value itself"},
		{"listener.name.ssl.SSL_cipher_suites", variable, "give the value itself"},
		{"listener.name.ssl.ssl.keystore.certificate.chain", "-----BEGIN CERTIFICATE-----" + variable, "amid other text"},
		{"plugin.password", variable + variable, "amid other text"},
	} {
		_, err := store(n, nil, tc.name, tc.value)
		wantRefusal(t, tc.name, err, tc.reason)
	}
	for name := range settings().topic {
		wantRefusal(t, name, new(Node).ValidateTopic(Overrides{name: variable}), "give the value itself")
	}
	for _, row := range groupOverrides {
		_, err := n.AlterGroup(nil, settingTo(row.name, variable))
		wantRefusal(t, row.name, err, "give the value itself")
	}
	var stored Overrides
	for i := range maxStoredPlaceholders + 1 {
		var err error
		stored, err = store(n, stored, fmt.Sprint("plugin.password", i), variable)
		if (err != nil) != (i == maxStoredPlaceholders) {
			t.Fatalf("placeholder %d: %v", i+1, err)
		}
	}
}

func TestAStoredPlaceholderFollowsItsSecret(t *testing.T) {
	s := newSecrets(t)
	n := s.mustLoad("config.providers.dir.param.allowed.paths=<mount>/..data")
	written := s.expand("${dir:<mount>:password}")
	for name, field := range map[string]func(TLS) string{
		"keystore.password":          func(t TLS) string { return t.Keys.Password },
		"keystore.location":          func(t TLS) string { return t.Keys.Path },
		"keystore.key":               func(t TLS) string { return t.Keys.PEM },
		"keystore.certificate.chain": func(t TLS) string { return t.Keys.PEM },
		"key.password":               func(t TLS) string { return t.KeyPassword },
		"truststore.password":        func(t TLS) string { return t.Trust.Password },
		"truststore.location":        func(t TLS) string { return t.Trust.Path },
		"truststore.certificates":    func(t TLS) string { return t.Trust.PEM },
	} {
		name = "listener.name.ssl.ssl." + name
		s.link("..v1", "mount/..data")
		stored, err := store(n, nil, name, written)
		if err != nil || stored[name] != written {
			t.Fatalf("%s: stored %q, %v", name, stored, err)
		}
		now := func() TLS { return n.TLS("SSL", Dynamic{Broker: stored}) }
		if got := strings.TrimSpace(field(now())); got != hidden {
			t.Errorf("%s: got %q", name, got)
		}
		s.write("mount/..v2/password", "renewed")
		s.link("..v2", "mount/..data")
		if got := strings.TrimSpace(field(now())); got != "renewed" {
			t.Errorf("%s: got %q after the secret changed", name, got)
		}
		s.link(".", "mount/..data")
		if got := now().Keys.Failure + now().Trust.Failure; !strings.Contains(got, name+" cannot be filled in") {
			t.Errorf("%s: got the failure %q after the secret went", name, got)
		}
	}
}

func TestAStartUpPlaceholderOfAStoreFollowsItsSecret(t *testing.T) {
	s := newSecrets(t)
	const secret = "=${dir:<mount>:password}\n"
	n := s.mustLoad("listeners=SSL://a:1\nssl.keystore.location=/stores/${dir:<mount>:password}\nssl.keystore.password" + secret +
		"listener.name.ssl.ssl.key.password" + secret + "ssl.truststore.certificates" + secret)
	s.write("mount/..v2/password", "renewed\n")
	for version, want := range map[string]string{"..v1": hidden, "..v2": "renewed"} {
		s.link(version, "mount/..data")
		got := n.TLS("SSL", Dynamic{})
		if got.Keys.Path != "/stores/"+want || got.Keys.Password != want || got.KeyPassword != want || got.Trust.PEM != want+"\n" {
			t.Errorf("%s: got %+v", version, got)
		}
	}
	if got := n.TLS("SSL", Dynamic{Broker: Overrides{"listener.name.ssl.ssl.key.password": "stored"}}).KeyPassword; got != "stored" {
		t.Errorf("got %q, want the stored password", got)
	}
	s.link(".", "mount/..data")
	if got := n.TLS("SSL", Dynamic{}).Trust.Failure; !strings.Contains(got, "ssl.truststore.certificates cannot be filled in") {
		t.Errorf("got the failure %q after the secret went", got)
	}
}

func TestWhatFormat1StoredIsTakenAsItStands(t *testing.T) {
	n := newSecrets(t).mustLoad("")
	for _, value := range []string{"pa${ss}word", "${vault:a:b}", "a${env:TEST_SECRET}"} {
		old := Overrides{storedPassword: value, "ssl.protocol": value}
		if keys := n.TLS("SSL", Dynamic{Broker: old}).Keys; keys.Password != value || keys.Failure != "" {
			t.Errorf("%s: got %+v", value, keys)
		}
		if _, err := store(n, old, storedPassword, value); err != nil {
			t.Errorf("repeating %s: %v", value, err)
		}
		old["config.providers"] = "file"
		if _, err := store(n, old, "log.retention.ms", "1"); err != nil {
			t.Errorf("altering another setting beside %s: %v", value, err)
		}
		if _, err := AlterBroker(old, []Alteration{{Name: "config.providers", Op: kmsg.IncrementalAlterConfigOpDelete}}); err != nil {
			t.Errorf("deleting the providers: %v", err)
		}
	}
}
