package jaas

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kserve-broker/kserve/config/source"
)

func TestClientLogin(t *testing.T) {
	file := filepath.Join(t.TempDir(), "jaas.conf")
	if err := os.WriteFile(file, []byte(`KafkaServer { M required username="broker"; }; KafkaClient { M required username="filed"; };`), 0o600); err != nil {
		t.Fatal(err)
	}
	withFile := []string{"KAFKA_OPTS=-Djava.security.auth.login.config=" + file}
	for _, tc := range []struct {
		environ    []string
		jaas, want string // no name is wanted of a failure
	}{
		{withFile, "", "filed"}, {withFile, `M required username="own";`, "own"}, {nil, "", ""}, {nil, "M required username", ""},
	} {
		if options, err := ClientLogin(tc.jaas, source.NewEnvironment(tc.environ).JAASFile()); options["username"] != tc.want || (err != nil) != (tc.want == "") {
			t.Errorf("%q with %q: got %v and %v, want %q", tc.jaas, tc.environ, options, err, tc.want)
		}
	}
}
