package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
)

// A caller runs client commands with the same connection flags, which it puts first.
type caller struct {
	t     *testing.T
	flags string
}

func (c caller) command(line string) *exec.Cmd {
	self, err := os.Executable()
	must.NoError(c.t, err)
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	c.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, self, strings.Fields(c.flags+" "+line)...)
	cmd.Env = []string{childVariable + "=1", "GORACE=atexit_sleep_ms=0", "SYSTEMROOT=" + os.Getenv("SYSTEMROOT")}
	return cmd
}

// expect checks the exit code, and that want matches stdout, or on failure the one line of stderr.
// Runs of spaces count as one.
func (c caller) expect(stdin io.Reader, line string, code int, want string) string {
	c.t.Helper()
	var stdout, stderr strings.Builder
	cmd := c.command(line)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	_ = cmd.Run() // the exit code tells
	got := stdout.String()
	if code != 0 {
		got = stderr.String()
	}
	matches := regexp.MustCompile("(?s)" + want).MatchString(regexp.MustCompile(" +").ReplaceAllString(got, " "))
	if cmd.ProcessState.ExitCode() != code || !matches || code != 0 && strings.Count(got, "\n") != 1 || strings.Contains(got, "hunter2") {
		c.t.Errorf("%s %s: %s, want code %d and %q\nstdout: %.900s\nstderr: %.900s", c.flags, line, cmd.ProcessState, code, want, &stdout, &stderr)
	}
	return got
}

func (c caller) ok(line, want string) string {
	c.t.Helper()
	return c.expect(nil, line, 0, want)
}
func (c caller) fails(line, want string) {
	c.t.Helper()
	c.expect(nil, line, exitFailure, want)
}
func (c caller) feed(stdin, line string) {
	c.t.Helper()
	c.expect(strings.NewReader(stdin), line, 0, "")
}

func exactly(text string) string { return "^" + regexp.QuoteMeta(text) + "$" }

func TestClientCommands(t *testing.T) {
	addrs := launch(t, t.TempDir(), anyPort+"--ephemeral --brokers 3 --log-level error --set offsets.topic.num.partitions=1 "+
		"--set offsets.topic.replication.factor=1 --set group.initial.rebalance.delay.ms=0").ready()
	for _, part := range []struct {
		name string
		test func(caller, string)
	}{
		{"topics", testTopics}, {"records", testRecords}, {"mistakes", testMistakes}, {"streams", testStreams},
		{"groups", testGroups}, {"cluster", testCluster},
	} {
		t.Run(part.name, func(t *testing.T) { part.test(caller{t, "-b " + addrs[0]}, addrs[0]) })
	}
}

func testTopics(c caller, _ string) {
	c.ok("topics create a --partitions 2 --replication-factor 3 --config cleanup.policy=compact,delete --json",
		exactly(`{"name":"a","partitions":2,"replication_factor":3,"internal":false,"created":true}`+"\n"))
	c.fails("topics create a", "exists already.*--if-not-exists")
	c.ok("topics create a --if-not-exists", "Kept")
	c.fails("topics create b --replication-factor 4", "INVALID_REPLICATION_FACTOR")
	c.fails("topics alter a --partitions 1", "cannot lose")
	c.fails("topics alter a --partitions 9 --config bogus=1", "bogus")
	c.ok("topics list", "\na 2 3\n")
	c.ok("topics alter a --partitions 3 --config retention.ms=5000 --delete-config cleanup.policy", "3 partitions")
	c.ok("topics describe a", `\na 2 \d \d,\d,\d \d,\d,\d 0\n\nTOPIC CONFIG VALUE\na retention.ms 5000\n$`)
	c.ok("topics describe a --json", `"partitions":\[{"partition":0,"leader":\d,"replicas":\[.{5}\],"isr":\[.{5}\],"high_watermark":0}`)
	c.ok("topics describe --unavailable-partitions --under-replicated-partitions", "^$")
	c.ok("topics delete a", "Deleted")
	for _, line := range []string{"topics delete a", "topics describe a", "topics alter a --partitions 4", "consume a"} {
		c.fails(line, `topic "a" does not exist: kserve topics list`)
	}
}

func testRecords(c caller, _ string) {
	const all = " --from-beginning --exit-at-end"
	long := strings.Repeat("x", 1_000_000)
	c.feed("\uFEFFcafé\r\n\r\n"+long+"\nlast", "produce lines")
	c.feed("\xff\xfek\x00:\x00\xe9\x00\r\x00\n\x00", "produce lines --key-separator : -H h=1")
	if got := c.ok("consume lines"+all, ""); got != "café\n\n"+long+"\nlast\né\n" {
		c.t.Errorf("got %.40q", got)
	}
	c.ok("consume lines --offset 4 --max-messages 1 --print offset,key,headers", exactly("4\tk\th=1\té\n"))
	c.fails("consume lines --offset 6", "choose one from 0 to 5")

	const records = `{"topic":"to","partition":2,"offset":0,"timestamp":"2020-01-02T03:04:05.006Z","key_base64":"/w==","value":"<\n>","headers":[{"key":"h","value":null},{"key":"h","value_base64":"/g=="}]}
{"topic":"to","partition":2,"offset":1,"timestamp":"1970-01-01T00:00:00.000Z","key":"","value":null,"headers":[]}
`
	c.ok("topics create to --partitions 3 --config retention.ms=-1", "")
	c.feed(records, "produce to --json")
	c.ok("consume to --json --read-committed"+all, exactly(records))
	c.feed(`{"key":"a","value":{"n":1},"headers":{"v":"2"},"partition":9}`, "produce to --json --repartition")
	c.ok("consume to --partition 1 --print headers"+all, exactly("v=2\t{\"n\":1}\n")) // where Java's client puts this key
}

func testMistakes(c caller, _ string) {
	c.ok("topics create strict --config cleanup.policy=compact --config max.message.bytes=1000", "")
	path := filepath.Join(c.t.TempDir(), "input")
	for line, want := range map[string]string{
		`{"key":"k","value":`:                                     "unexpected EOF",
		`{"key":"k","vaule":1}`:                                   `unknown field "vaule"`,
		`{"key":"k"}`:                                             "has no value",
		`{"value":1}`:                                             "needs a key",
		`{"key":"k","value":1,"partition":1}`:                     "no partition 1",
		`{"key":"k","value":1,"timestamp":"noon"}`:                "must be milliseconds",
		"{\"key\":\"caf\xe9\",\"value\":1}":                       "not UTF-8",
		`{"key":"k","value":"` + strings.Repeat("x", 1000) + `"}`: "the topic allows 1000",
		strings.Repeat("x", 20_000):                               "the line is longer",
	} {
		must.NoError(c.t, os.WriteFile(path, []byte(`{"key":"k","value":1}`+"\n\n"+line), 0o600))
		file, err := os.Open(path)
		must.NoError(c.t, err)
		c.expect(file, "produce strict --json", exitFailure, "stdin, line 3: .*"+want+".*; nothing was written")
		must.NoError(c.t, file.Close())
	}
	c.ok("topics describe strict --json", `"high_watermark":0`)
	c.expect(strings.NewReader("a:1\n \nb"), "produce unborn --key-separator :", exitFailure, "line 3: .*nothing was written")
	c.fails("topics describe unborn", "does not exist")
}

func testStreams(c caller, _ string) {
	c.ok("topics create live", "")
	var complaint strings.Builder
	producer := c.command("produce live --key-separator :")
	producer.Stderr = &complaint
	in, err := producer.StdinPipe()
	must.NoError(c.t, err)
	must.NoError(c.t, producer.Start())
	_, err = io.WriteString(in, ":\n")
	must.NoError(c.t, err)
	c.ok("consume live --from-beginning --max-messages 1", "^\n$")
	_, err = io.WriteString(in, "k:v\nno key\n")
	must.NoError(c.t, err)
	if producer.Wait() == nil || !strings.Contains(complaint.String(), "wrote 2 records, up to line 2") {
		c.t.Errorf("a late mistake gave: %s", &complaint)
	}
	if runtime.GOOS != "linux" {
		return
	}
	for _, interrupt := range []bool{true, false} {
		consumer := c.command("consume live --from-beginning")
		out, err := consumer.StdoutPipe()
		must.NoError(c.t, err)
		must.NoError(c.t, consumer.Start())
		_, err = bufio.NewReader(out).ReadString('v')
		must.NoError(c.t, err)
		if interrupt {
			must.NoError(c.t, consumer.Process.Signal(os.Interrupt))
		} else {
			must.NoError(c.t, out.Close())
		}
		must.NoError(c.t, consumer.Wait())
	}
}

func testGroups(c caller, addr string) {
	c.ok("topics create work --config retention.ms=-1", "")
	c.feed(`{"value":"a","timestamp":1000}`+"\n"+`{"value":"b","timestamp":2000}`+"\n"+`{"value":"c"}`, "produce work --json")
	c.ok("consume work --group g --from-beginning --max-messages 2", "^a\nb\n$")
	c.ok("groups describe g", "\ng classic Empty .*\nwork 0 2 3 1 -\n")
	c.ok("consume work --group g --exit-at-end", "^c\n$")
	for to, want := range map[string]string{"earliest": "0", "latest": "3", "1": "1", "99": "3", "1970-01-01T00:00:01.5Z": "1", "2200-01-01T00:00:00Z": "3"} {
		c.ok("groups reset g --dry-run --to "+to, "\nwork 0 3 "+want+"\n")
	}
	c.ok("groups reset g --to 1 --json", exactly(`[{"topic":"work","partition":0,"from":3,"to":1}]`+"\n"))
	c.ok("groups describe --json", `"committed":1,"high_watermark":3,"lag":2,"member":null}\],"lag":2}`)
	c.ok("groups delete g", "Deleted")
	for _, line := range []string{"groups delete g", "groups describe g", "groups reset g --to 0"} {
		c.fails(line, `group "g" does not exist`)
	}
	for protocol, options := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
		c.ok("groups reset "+protocol+" --topic work --to 1", "\nwork 0 - 1\n")
		member, err := kgo.NewClient(append(options, kgo.SeedBrokers(addr), kgo.ConsumerGroup(protocol), kgo.ConsumeTopics("work"),
			kgo.DisableAutoCommit(), kgo.ClientID("red\x1b[31m"))...)
		must.NoError(c.t, err)
		must.NoError(c.t, member.PollFetches(c.t.Context()).Err())
		c.ok("groups describe "+protocol, protocol+" "+protocol+` Stable .* red\\x1b\[31m .*\nwork 0 1 3 2 [^\n]{9}`)
		c.ok("groups list", "\n"+protocol+" "+protocol+" Stable")
		c.fails("groups reset "+protocol+" --to 0", "stop its consumers first")
		c.fails("groups delete "+protocol, "stop its consumers first")
		member.Close()
	}
}

func testCluster(c caller, _ string) {
	c.ok("health", "Healthy: 3 brokers")
	c.ok("topics create wide --replication-factor 3", "")
	c.fails("cluster drain 3", "too few brokers would remain")
	c.ok("topics delete wide", "")
	c.ok("topics create pairs --partitions 4 --replication-factor 2", "")
	const empty = `\n3 live \S+ - 0 0\n`
	if planned := c.ok("cluster drain 3 --dry-run", "pairs"); planned != c.ok("cluster drain 3", "") {
		c.t.Error("the dry run showed other moves, or made them")
	}
	c.ok("cluster status", `controller \d+\n.* 0 unavailable.*`+empty)
	c.ok("cluster rebalance", "TOPIC")
	c.ok("cluster status", `12 partitions.*(\n\d live \S+ - 4 [56]){3}`)
	c.ok("cluster rebalance --json", exactly("[]\n"))
	c.ok("consume work --from-beginning --exit-at-end", "^a\nb\nc\n$")
}

func TestClientCommandsNameWhatKeepsThemOut(t *testing.T) {
	dir, closed := t.TempDir(), occupy(t)
	secure := "-b " + launch(t, dir, anyPort+"--user alice:hunter2 --tls auto --log-level error").ready()[0]
	open := "-b " + launch(t, dir, anyPort+"--ephemeral --log-level error").ready()[0]
	ca, silent := " --tls-ca "+filepath.Join(dir, "kserve-data", "tls", "ca.pem"), occupy(t).Addr().String()
	must.NoError(t, closed.Close())
	for flags, want := range map[string]string{
		secure:                                 "add --tls",
		secure + " --tls":                      "name its CA with --tls-ca",
		secure + ca:                            "has hung up after the greeting: add --user",
		secure + ca + " --user alice:hunter22": "refused the login",
		secure + ca + " --oauth-token hunter2": "does not offer OAUTHBEARER",
		open + " --tls":                        "drop the --tls flags",
		open + " --user alice:hunter2":         "expects no login",
		"-b " + closed.Addr().String():         "cannot reach .*--bootstrap-server",
		"-b " + silent + " --timeout 50ms":     "has not answered within 50ms",
	} {
		caller{t, flags}.fails("topics list", want)
	}
	caller{t, "-b " + silent + " " + open}.ok("health", "Healthy")
	c := caller{t, secure + ca + " --user alice:hunter2"}
	c.feed("hello\n", "produce t --sasl-mechanism plain")
	c.ok("consume t --from-beginning --max-messages 1", "^hello\n$")
	for line, want := range map[string]string{
		"topics list --zookeeper 127.0.0.1:2181": "--bootstrap-server",
		"groups":                                 "needs one of list, describe, reset, delete",
		"topics alter t":                         "say what to change.*kserve topics alter --help",
		"topics list --user hunter2":             "NAME:PASSWORD",
		"health --oauth-token a hunter2":         "may be a secret",
		"consume t --group g --partition 0":      "can't be used together",
		"groups reset g --to yesterday":          "is not earliest",
	} {
		caller{t, open}.expect(nil, line, exitUsage, want)
	}
}

func TestEveryCommandHasExamplesAndCompletes(t *testing.T) {
	c := caller{t: t}
	help := c.ok("--help", "")
	for _, command := range newParser(new(commandLine)).Model.Children {
		if !strings.Contains(help, "\n  "+command.Name+" ") {
			t.Errorf("--help does not list %s", command.Name)
		}
	}
	for _, command := range newParser(new(commandLine)).Model.Leaves(true) {
		if command.Type == kong.CommandNode && command.Name != "serve" && !strings.Contains(command.Detail, "kserve ") {
			t.Errorf("%s has no example", command.FullPath())
		}
	}
	c.ok("completion bash", `kserve/topics/create\) offers='[^']*--replication-factor`)
}
