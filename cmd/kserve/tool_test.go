package main

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
)

func toolCaller(t *testing.T, name, addr string) caller {
	return caller{t, "tool " + name + " --bootstrap-server " + addr}
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file.properties")
	must.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestToolsAreCalledByName(t *testing.T) {
	c := caller{t, ""}
	for name := range strings.FieldsSeq(c.ok("tool --list", "^cub\nkafka-acls\n.*\nkafka-topics\n$")) {
		for _, called := range []string{name, "/opt/kafka/bin/" + name + ".sh"} {
			cmd := c.command("--help")
			cmd.Args[0] = called
			if out, err := cmd.Output(); err != nil || !strings.HasPrefix(string(out), "Usage: "+name+" ") {
				t.Errorf("%s --help: %v: %s", called, err, out)
			}
		}
	}
	c.expect(nil, "tool kafka-nothing", exitUsage, "--list shows")
	for line, want := range map[string]string{
		"kafka-topics --list":                                               "--bootstrap-server",
		"kafka-topics --list --zookeeper zk:2181":                           "replace --zookeeper",
		"kafka-topics --list --create":                                      "exactly one of",
		"kafka-topics --list --partitions 2":                                "does not go with --list",
		"kafka-topics --list --bogus=hunter2":                               "no flag --bogus",
		"kafka-topics --create --topic a --partitions 4294967297":           "-partitions: .* from 1 to 2147483647",
		"kafka-configs --alter --user a --add-config password=a hunter2":    "belongs to no flag",
		"kafka-console-consumer --topic a --property print.keys=true":       "print.keys",
		"kafka-console-producer --topic a --compression-codec rar":          "gzip, lz4",
		"kafka-consumer-groups --reset-offsets --group g --by-duration 30m": "PT30M",
		"kafka-acls --remove --topic a":                                     "--force",
		"kafka-storage format -t a -c b --add-scram password=hunter2":       "SCRAM-SHA-256 or SCRAM-SHA-512",
		"kafka-server-start -daemon file":                                   "foreground",
	} {
		c.fails("tool "+line, want)
	}
}

// A job that starts before its broker waits for it, and finds the cluster that was formatted.
func TestToolsFormatStartAndWait(t *testing.T) {
	c, dir, port := caller{t, "tool"}, t.TempDir(), occupy(t)
	addr := port.Addr().String()
	must.NoError(t, port.Close())
	file := writeFile(t, "log.dirs="+filepath.ToSlash(dir)+"/data\n")
	id := strings.TrimSpace(c.ok("kafka-storage random-uuid", `^\w[\w-]{21}\n$`))
	other := strings.TrimSpace(c.ok("kafka-storage random-uuid", ""))
	c.ok("kafka-storage format -t "+id+" -c "+file, "^Formatting")
	c.fails("kafka-storage format -t "+other+" -c "+file, "already formatted")
	c.ok("kafka-storage format --ignore-formatted --cluster-id="+other+" --config "+file, "already formatted")
	c.fails("cub kafka-ready 1 1 -b "+addr, "cannot reach")

	var created strings.Builder
	job := c.command("kafka-topics --create --topic early --zookeeper zk:2181")
	job.Stdout, job.Env = &created, append(job.Env, "KSERVE_BOOTSTRAP_SERVER="+addr)
	stderr, err := job.StderrPipe()
	must.NoError(t, err)
	must.NoError(t, job.Start())
	(&process{t: t, stderr: bufio.NewReader(stderr)}).logs("Waiting up to")
	launch(t, dir, "tool kafka-server-start "+file+" --override listeners=PLAINTEXT://"+addr).ready()
	if err := job.Wait(); err != nil || created.String() != "Created topic early.\n" {
		t.Errorf("the job ended with %v and printed %q", err, &created)
	}
	c.ok("kafka-cluster cluster-id -b "+addr, exactly("Cluster ID: "+id+"\n"))
	c.ok("kafka-broker-api-versions --bootstrap-server="+addr, "^"+addr+` \(id: 1 rack: null isFenced: false\) -> \(\n\tProduce\(0\): .*\tDescribeAcls\(29\)`)
	c.ok("cub kafka-ready -b "+addr+" 1 60", "^$")
	c.fails("cub kafka-ready -b "+addr+" 2 1", "not 2")
}

func TestToolsCarryRecords(t *testing.T) {
	addr := launch(t, t.TempDir(), anyPort+"--ephemeral --log-level error --set offsets.topic.num.partitions=1 --set group.initial.rebalance.delay.ms=0").ready()[0]
	topics, groups := toolCaller(t, "kafka-topics", addr), toolCaller(t, "kafka-consumer-groups", addr)
	producer, consumer := toolCaller(t, "kafka-console-producer", addr), toolCaller(t, "kafka-console-consumer", addr)

	early := consumer.command("--include ne.* --from-beginning --max-messages 1")
	var first strings.Builder
	early.Stdout = &first
	must.NoError(t, early.Start())
	producer.feed("a:1\r\nb:2\rc:3\n", "--topic new --property parse.key=true --property key.separator=: --compression-codec --request-required-acks 1")
	if err := early.Wait(); err != nil || first.String() != "1\n" {
		t.Errorf("a consumer that came before its topic ended with %v and printed %q", err, &first)
	}
	producer.expect(strings.NewReader("bare\n"), "--topic new --property parse.key=true", exitFailure, "line 1: no .* ends a key")
	topics.fails("--create --topic new", "already exists")
	topics.fails("--describe --topic absent", "does not exist")
	topics.ok("--delete --topic absent --if-exists", "^$")
	consumer.ok("--topic absent --timeout-ms 100", "^$")
	consumer.ok("--topic new --partition 0 --offset 1 --max-messages 2 --property print.key=true --property key.separator=-", exactly("b-2\nc-3\n"))

	const member = "--topic new --consumer-property group.id=g --consumer-property auto.offset.reset=earliest --max-messages 1"
	consumer.ok(member, "^1\n$")
	consumer.ok(member+" --consumer-property enable.auto.commit=false", "^2\n$")
	groups.ok("--reset-offsets --group g --topic new --to-latest", "g new 0 3\n")
	groups.ok("--describe --all-groups", "g new 0 1 3 2 - - -\n")
	groups.ok("--reset-offsets --group g --all-topics --to-datetime 2200-01-01T00:00:00.000", "g new 0 3\n")
	groups.ok("--reset-offsets --group g --all-topics --by-duration P1DT1H --execute", "g new 0 0\n")
	consumer.ok(member, "^1\n$")
	groups.ok("--delete-offsets --group g --topic new", "new 0 Successful")
	groups.fails("--describe --group absent", "does not exist")
}

func TestToolsLogIn(t *testing.T) {
	dir := t.TempDir()
	addr := launch(t, dir, anyPort+"--user alice:hunter2 --tls auto --log-level error").ready()[0]
	trust := "ssl.truststore.type=PEM\r\nssl.truststore.location=" + filepath.ToSlash(dir) + "/kserve-data/tls/ca.pem\r\n"
	login := func(name, password string) string {
		return "\ufeffsecurity.protocol = sasl_ssl\r\nsasl.mechanism=SCRAM-SHA-256\r\n" +
			"sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\\r\n username=\"" + name + "\" password=\"" + password + "\";\r\n"
	}
	topics := toolCaller(t, "kafka-topics", addr)
	toolCaller(t, "kafka-configs", addr).ok("--alter --user bob --add-config SCRAM-SHA-256=[password=a,b=c],SCRAM-SHA-512=[password=d] --command-config "+
		writeFile(t, login("alice", "hunter2")+trust), "^Completed")
	topics.ok("--list --command-config "+writeFile(t, login("bob", "a,b=c")+trust), "^\n$")
	for text, want := range map[string]string{
		login("alice", "hunter22") + trust:   "refused the login.*sasl.jaas.config",
		login("alice", "hunter2"):            "not trusted.*ssl.truststore.location",
		"default.api.timeout.ms=500":         addr,
		`security.protocol="SSL"`:            "without quotes",
		"security.protocol=SASL_SSL\n":       "a login needs one module in sasl.jaas.config",
		"security.protocol=TLS\nhunter2=1\n": "security.protocol must be",
	} {
		topics.fails("--list --command-config "+writeFile(t, text), want)
	}
}
