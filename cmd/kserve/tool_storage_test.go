package main

import (
	"path/filepath"
	"testing"
)

func TestAFormattedClusterStartsWithItsCredentials(t *testing.T) {
	c, dir := caller{t, ""}, t.TempDir()
	settings := "log.dirs=" + filepath.ToSlash(dir) + "/data\nlisteners=SASL_PLAINTEXT://127.0.0.1:0\nsasl.enabled.mechanisms=SCRAM-SHA-512\n"
	const format = "tool kafka-storage format -t q1Sh-9_ISia_zwGINzRvyQ --add-scram SCRAM-SHA-512=[name=pat,password=first] -c "
	c.fails(format+writeFile(t, settings+"sasl.user.pat=other\n"), "sasl.user.pat would hide")
	file := writeFile(t, settings)
	c.ok(format+file, "^Formatting")

	addr := launch(t, dir, "--http off --config "+file).ready()[0]
	c.ok("topics list -b "+addr+" --user pat:first", "")
	login := writeFile(t, "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-512\n"+
		`sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="pat" password="first";`)
	c.ok("tool kafka-configs --bootstrap-server "+addr+" --command-config "+login+
		" --alter --user pat --add-config SCRAM-SHA-512=[password=second]", "")
	c.ok("topics list -b "+addr+" --user pat:second", "")
	c.fails("topics list -b "+addr+" --user pat:first", "refused the login")
}
