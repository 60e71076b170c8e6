package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/must"
)

// The exit codes are promised to users, so the tests spell them out.
const exitFailure, exitUsage = 1, 2

// anyPort keeps a test off the default ports, which something else may hold.
const anyPort = "--listen 127.0.0.1:0 --http off "

func write(t *testing.T, dir, name, content string) {
	t.Helper()
	path := filepath.Join(dir, name)
	must.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}

func TestHelpAndVersion(t *testing.T) {
	for line, wants := range map[string][]string{
		"--help":       {"--listen=ADDR", "--set=NAME=VALUE", "kserve --brokers 3"},
		"serve --help": {"--listen=ADDR", "kserve --brokers 3"},
		"--version":    {"kserve " + buildVersion() + "\n"},
	} {
		code, out := launch(t, t.TempDir(), line).wait()
		for _, want := range wants {
			if code != 0 || !strings.Contains(out, want) {
				t.Errorf("%s: got code %d and no %q in:\n%s", line, code, want, out)
			}
		}
	}
}

func TestEachFailureIsOneLine(t *testing.T) {
	dir, taken := t.TempDir(), occupy(t).Addr().String()
	write(t, dir, "bad.properties", "# comment\r\nnum.partitions=many\r\n")
	write(t, dir, "huge.properties", strings.Repeat("#", 1<<20+1))
	write(t, dir, "kafka/meta.properties", "version=1\n")
	write(t, dir, "newer/identity", "format=99\n")
	write(t, dir, "orphan/t-0/00000000000000000000.log", "")
	for line, want := range map[string]string{
		"--bogus":                  "unknown flag --bogus",
		"--brokers 0":              "--brokers must be at least 1",
		"--brokers three":          "--brokers",
		"--set num.partitions":     "--set must be NAME=VALUE",
		"--http 9080":              "--http must be HOST:PORT or off",
		"--log-level loud":         "--log-level must be one of",
		"--ephemeral --data-dir d": "can't be used together",
		"--voters=,":               "--voters must list",
	} {
		launch(t, dir, anyPort+line).fails(exitUsage, want)
	}
	for line, want := range map[string]string{
		"--http off --listen " + taken:                       "cannot bind its listener PLAINTEXT: listen tcp " + taken,
		"--http off --ephemeral --listen " + taken:           "cannot bind its listener",
		"--listen 127.0.0.1:0 --http " + taken:               "the console cannot bind",
		anyPort + "--voters 1@" + taken:                      "cannot bind its quorum listener",
		anyPort + "--brokers 3 --voters 1@" + taken:          "drop one or the other",
		anyPort + "--data-dir bad.properties/data":           "data directory bad.properties/data cannot be used",
		anyPort + "--data-dir kafka":                         "belongs to Apache Kafka",
		anyPort + "--data-dir kafka --brokers 2":             "belongs to Apache Kafka",
		anyPort + "--data-dir newer":                         "has format 99",
		anyPort + "--data-dir orphan":                        "(t-0) but no identity",
		anyPort + "--config missing":                         "--config: open missing",
		anyPort + "--config huge.properties":                 "is larger than",
		anyPort + "--config bad.properties":                  `num.partitions="many" (bad.properties:2) must be a whole number`,
		anyPort + "--node-id=-1":                             `node.id="-1" (--node-id) must be at least 0`,
		"KAFKA_AUTHORIZER_CLASS_NAME=x " + anyPort:           "($KAFKA_AUTHORIZER_CLASS_NAME) cannot be honoured",
		"--http off --listen SSL://127.0.0.1:0":              "must name the key and certificate for listener SSL",
		"--http off --listen 9092":                           "not NAME://HOST:PORT",
		anyPort + "--set log.dirs=one,two --set broker.id=3": "lists several directories",
	} {
		launch(t, dir, line).fails(exitFailure, want)
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != 5 {
		t.Errorf("the failures have left something behind: %v, %v", entries, err)
	}
}

func TestADirectoryHasOneOwner(t *testing.T) {
	dir := t.TempDir()
	first := launch(t, dir, anyPort)
	first.ready()
	launch(t, dir, anyPort).fails(exitFailure, "data directory kserve-data is locked by another process")
	must.NoError(t, first.cmd.Process.Kill())
	first.wait()
	launch(t, dir, anyPort+"--node-id 2").fails(exitFailure, "was written by node 1, but this is node 2")
	launch(t, dir, anyPort).ready()
}

func TestASecondSignalEndsAStopThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signals, result := make(chan os.Signal, 2), make(chan error, 1)
		stopped := make(chan struct{})
		go func() { result <- supervise(nil, signals, func() { close(stopped) }) }()
		signals <- os.Interrupt
		signals <- os.Interrupt
		<-stopped
		time.Sleep(time.Hour)
		if len(result) > 0 {
			t.Fatal("an echo of the first signal counted as a second")
		}
		signals <- syscall.SIGHUP
		time.Sleep(time.Hour)
		if len(result) > 0 {
			t.Fatal("a hangup cut the stop short")
		}
		signals <- os.Interrupt
		if err := <-result; err == nil {
			t.Error("a stop cut short counts as clean")
		}
	})
}

func TestUsageErrorsShowNoSecret(t *testing.T) {
	dir := t.TempDir()
	for _, line := range []string{
		"--user alice hunter2", "--user alice:my hunter2", "--user -alice:hunter2", "--user alice:a --user=bob:b carol:hunter2",
		"--set cluster.secret hunter2", "--set cluster.secret:hunter2", "--set cluster.secret= hunter2", "--set =hunter2",
		"--rack --user=alice:hunter2", "--brokers --user=alice:hunter2", "--tls --user=alice:hunter2", "--usr=alice:hunter2", "--usr alice:hunter2",
	} {
		p := launch(t, dir, anyPort+line)
		p.fails(exitUsage, "kserve --help")
		if strings.Contains(p.log, "hunter2") {
			t.Errorf("%s: %s", line, p.log)
		}
	}
}

func TestConnectionFlagsMayPrecedeACommand(t *testing.T) {
	for line, want := range map[string]string{
		"":                                   "serve",
		"--user a:b --tls auto":              "serve",
		"--rack topics":                      "serve",
		"--user a:b --tls topics list":       "topics list",
		"--tls-ca health --json health":      "health",
		"-b h:1 --timeout=1s fault kill 1":   "",
		"-b h:1 --json fault list":           "fault list",
		"--bootstrap-server=h:1 backup /dir": "backup <URL>",
		"--json repair":                      "",
	} {
		got := ""
		if command, err := parse(strings.Fields(line)); err == nil {
			got = command.Command()
		}
		if got != want {
			t.Errorf("%q runs %q, want %q", line, got, want)
		}
	}
}

// withoutSecrets matches the text of kong's errors, so each kind of error that it knows is pinned here.
func TestKongsErrorsThatMayQuoteASecretAreReworded(t *testing.T) {
	for line, want := range map[string]string{
		"--user alice:my hunter2":     "belongs to no flag",
		"--user alice:my -xhunter2":   "belongs to no flag",
		"--rack --user=alice:hunter2": "--rack needs a value",
		"--user alice:a --bogus":      "unknown flag --bogus",
	} {
		args := strings.Fields(line)
		_, err := parse(args)
		if err == nil || !strings.Contains(withoutSecrets(err, args).Error(), want) {
			t.Errorf("%s: got %v, which is not reworded to %q", line, err, want)
		}
	}
}
