//go:build ecosystem

package manual_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/manual"
)

// printsInOrder checks output against patterns, with each run of spaces taken for one.
func printsInOrder(t *testing.T, out string, patterns ...string) {
	t.Helper()
	rest := regexp.MustCompile(" +").ReplaceAllString(out, " ")
	for _, pattern := range patterns {
		at := regexp.MustCompile(pattern).FindStringIndex(rest)
		if at == nil {
			t.Fatalf("no %q at its place in:\n%s", pattern, out)
		}
		rest = rest[at[1]:]
	}
}

func TestTheCommandLinePagesTour(t *testing.T) {
	t.Parallel()
	blocks, shell := manual.Blocks(t, "docs/command-line.md", "A tour", "sh"), manual.NewShell(t)
	shell.Serve(blocks[0])
	out := shell.Run("export KSERVE_BOOTSTRAP_SERVER=127.0.0.1:9092\n" + strings.Join(blocks[1:], "") +
		`COMP_WORDS=(kserve topics de); COMP_CWORD=2; _kserve; echo "${COMPREPLY[@]}"`)
	printsInOrder(t, out, "orders 3 2\n", "bob\tshop=north\tcafé\n", `"copy","records":3`, "billing classic Empty",
		"Deleted group billing", `\n3 live \S+ - 0 0\n`, "Healthy: 3 brokers", "describe delete")
}

func TestTheCommandsWorkWithApacheKafka(t *testing.T) {
	c := kafka.Start(t, kafka.Options{Brokers: 1})
	out := manual.NewShell(t).Run("export KSERVE_BOOTSTRAP_SERVER=" + c.Addrs()[0] + `
		kserve topics create cli --config retention.ms=3600000
		printf 'a:1\nb:2\nc:3\n' | kserve produce cli --key-separator :
		kserve topics alter cli --partitions 2
		kserve topics describe cli
		echo '{"value":"4"}' | kserve produce cli-auto --json
		kserve consume cli --from-beginning --exit-at-end --print key
		kserve consume cli --group cli --from-beginning --max-messages 2
		kserve groups describe cli
		kserve groups reset cli --to latest
		kserve groups list
		kserve groups delete cli
		kserve groups describe cli || echo "code $?"
		kserve cluster status
		kserve cluster rebalance
		kserve health
		kserve topics delete cli
		kserve topics describe cli || echo "code $?"`)
	printsInOrder(t, out, `cli 0 \d+ \d+ \d+ 3\ncli 1 \d+ \d+ \d+ 0\n`, "cli retention.ms 3600000", `"records":1`, "a\t1\nb\t2\nc\t3\n1\n2\nGROUP",
		"cli 0 2 3 1 -", "cli 0 2 3\n", "cli classic Empty", "Deleted group", "does not exist.*\ncode 1", `controller \d`,
		"No replica needs to move", "Healthy: 1 broker", "Deleted topic", "does not exist.*\ncode 1")
}
