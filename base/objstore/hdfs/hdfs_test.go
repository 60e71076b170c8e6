package hdfs

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/text/encoding/unicode"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/must"
)

// The tests that need a real HDFS are in compat_test/storage.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// configure writes a configuration of NAME=VALUE pairs, which hides that of the machine, and returns its directory.
func configure(t *testing.T, properties ...string) string {
	text := "<configuration>"
	for _, property := range append(properties, "unknown=setting") {
		name, value, _ := strings.Cut(property, "=")
		text += fmt.Sprintf("<property><name>%s</name><value>\n  %s\n</value></property>", name, value)
	}
	dir := filepath.Join(t.TempDir(), "etc", "hadoop")
	must.NoError(t, os.MkdirAll(dir, 0o700))
	must.NoError(t, os.WriteFile(filepath.Join(dir, "core-site.xml"), []byte(text+"</configuration>"), 0o600))
	t.Setenv("HADOOP_CONF_DIR", dir)
	t.Setenv("HADOOP_USER_NAME", "kafka")
	return dir
}

func TestSettingsFollowHadoopsConfiguration(t *testing.T) {
	dir := configure(t, "dfs.nameservices=other,ha", "dfs.ha.namenodes.ha=a, b", "dfs.namenode.rpc-address.other=c:3",
		"dfs.namenode.rpc-address.ha.a=a:1", "dfs.namenode.rpc-address.ha.b=b:2", "hadoop.security.authentication=simple",
		"dfs.replication=5", "dfs.blocksize=64M", "fs.permissions.umask-mode=027", "dfs.client.use.datanode.hostname=true")
	want := settings{nameNodes: []string{"a:1", "b:2"}, user: "kafka", useDataNodeHostname: true, umask: 0o027, replication: 5, blockSize: 64 << 20}
	for _, variable := range []string{"HADOOP_CONF_DIR", "HADOOP_HOME"} {
		for _, host := range []string{"ha", "a:1,b:2"} {
			if got, err := loadSettings(host); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s by %s: got %+v, %v", host, variable, got, err)
			}
		}
		t.Setenv("HADOOP_CONF_DIR", "")
		t.Setenv("HADOOP_HOME", filepath.Dir(filepath.Dir(dir)))
	}
}

func TestAConfigurationIsReadAsEditorsSaveIt(t *testing.T) {
	const body = "<configuration><property><name>dfs.replication</name><value>5</value></property></configuration>"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + body)
	must.NoError(t, err)
	for name, text := range map[string]string{
		"UTF-8 with a mark":    "\ufeff" + body,
		"UTF-16":               utf16,
		"Latin-1 in a comment": `<?xml version="1.0" encoding="ISO-8859-1"?>` + "<!-- caf\xe9 -->" + body,
	} {
		must.NoError(t, os.WriteFile(filepath.Join(configure(t), "hdfs-site.xml"), []byte(text), 0o600))
		if got, err := loadSettings("a:1"); err != nil || got.replication != 5 {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestAConfigurationThatCannotWorkIsRefused(t *testing.T) {
	for _, tc := range []struct{ host, property, want string }{
		{"typo", "dfs.nameservices=ha", "hdfs://typo:8020; otherwise set HADOOP_CONF_DIR"},
		{"ha", "dfs.nameservices=ha", `"ha" is no nameservice`},
		{"a:1", "hadoop.security.authentication=KERBEROS", "does not support Kerberos"},
		{"a:1", "dfs.replication=0", "a positive number"},
		{"a:1", "dfs.blocksize=1000", "a multiple of 512"},
		{"a:1", "dfs.blocksize=m", "a multiple of 512"},
		{"a:1", "dfs.blocksize=17179869185g", "a multiple of 512"},
		{"a:1", "fs.permissions.umask-mode=u=rwx", "octal"},
		{"a:1", "a=<b>", "core-site.xml: XML syntax error on line 3"},
	} {
		configure(t, tc.property)
		if _, err := loadSettings(tc.host); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
	t.Setenv("HADOOP_CONF_DIR", t.TempDir())
	if _, err := loadSettings("a:1"); err == nil || !strings.Contains(err.Error(), "neither core-site.xml nor hdfs-site.xml") {
		t.Errorf("with an empty directory: got %v", err)
	}
}

// openMock returns a store whose name node is a listener that says nothing.
func openMock(t *testing.T) (*Store, net.Listener) {
	configure(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	store, err := Open(&url.URL{Host: listener.Addr().String(), Path: "/root"})
	must.NoError(t, err)
	t.Cleanup(store.Close)
	return store, listener
}

func TestNamesThatHDFSRefusesOrThatLeaveTheRootAreNotSent(t *testing.T) {
	store, _ := openMock(t)
	for _, name := range []string{"", ".", "a:b", "../a", "/a", "a//b", "a/", "a/" + uploadPrefix + "b"} {
		if err := store.Delete(t.Context(), name); !errors.Is(err, errInvalidName) || backoff.IsRetriable(err) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestANameNodeThatIsDownMayComeBackOnlyIfItHasAnswered(t *testing.T) {
	store, listener := openMock(t)
	listener.Close()
	for _, answered := range []bool{false, true} {
		store.sessions.answered.Store(answered)
		err := store.Delete(t.Context(), "a")
		if err == nil || backoff.IsRetriable(err) != answered || strings.Contains(err.Error(), portRemedy) == answered {
			t.Errorf("answered %v: got %v", answered, err)
		}
	}
}

func TestCancellationEndsACallThatIsNotAnswered(t *testing.T) {
	store, listener := openMock(t)
	ctx, cancel := context.WithCancelCause(t.Context())
	outcome, cause := make(chan error), errors.New("enough")
	go func() { outcome <- store.Delete(ctx, "a") }()
	accepted, err := listener.Accept()
	must.NoError(t, err)
	defer accepted.Close()
	_, err = accepted.Read(make([]byte, 1))
	must.NoError(t, err)
	cancel(cause)
	if err := <-outcome; !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}
