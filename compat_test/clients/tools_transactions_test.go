//go:build ecosystem

package clients_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestKafkaToolsManageTransactions(t *testing.T) { testTransactionTools(t, startThreeBrokers(t)) }

func testTransactionTools(t *testing.T, c *rig.Cluster) {
	createEverywhere(t, c, "payments", 1)
	tools := newToolbox(t, c)
	transactions := func(args string) printout {
		t.Helper()
		return tools.run(kafka.Transactions, args)
	}
	awaitState := func(id, state string) {
		t.Helper()
		eventuallySlowly(t, func() error {
			if got := transactions("describe --transactional-id " + id); !got.matches(" " + state + " ") {
				return fmt.Errorf("the transaction is described as %q, want %s", got.text, state)
			}
			return nil
		})
	}
	// begin opens a transaction that writes its own id, and returns the producer and its id and epoch.
	begin := func(id string) (*kgo.Client, int64, int16) {
		client := clustertest.NewClient(t, c, kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute))
		must.NoError(t, client.BeginTransaction())
		clustertest.WriteValues(t, client, "payments", 0, id)
		producer, epoch, err := client.ProducerID(rig.Context(t))
		must.NoError(t, err)
		return client, producer, epoch
	}

	committer, committedID, _ := begin("committed") // offset 0, and its marker at 1
	must.NoError(t, committer.EndTransaction(rig.Context(t), kgo.TryCommit))
	awaitState("committed", "CompleteCommit")
	_, terminatedID, epoch := begin("terminated") // offset 2
	_, abortedID, _ := begin("aborted")           // offset 3
	client := clustertest.NewClient(t, c)
	clustertest.WriteValues(t, client, "payments", 0, "plain")

	transactions("list").has("^TransactionalId Coordinator ProducerId TransactionState ",
		fmt.Sprintf(` committed [123] %d CompleteCommit`, committedID),
		fmt.Sprintf(` terminated [123] %d Ongoing`, terminatedID),
		fmt.Sprintf(` aborted [123] %d Ongoing`, abortedID))
	transactions("describe --transactional-id terminated").has(
		fmt.Sprintf(` [123] terminated %d %d Ongoing 600000 \d{13} \d+ payments-0$`, terminatedID, epoch))
	transactions("describe-producers --topic payments --partition 0").has(
		fmt.Sprintf(` %d \d+ \d+ -?\d+ \d{13} None`, committedID),
		fmt.Sprintf(` %d %d -1 0 \d{13} 2`, terminatedID, epoch),
		fmt.Sprintf(` %d \d+ -1 0 \d{13} 3`, abortedID))
	// With no timeout both open transactions are suspects, until their coordinators vouch for them.
	transactions("find-hanging --topic payments --max-transaction-timeout 0").is(`Topic Partition ProducerId .* Duration\(min\)`)

	transactions("forceTerminateTransaction --transactionalId terminated").is("")
	transactions("abort --topic payments --partition 0 --start-offset 3").is("")
	const fromStart = "--topic payments --partition 0 --offset earliest "
	tools.run(kafka.ConsoleConsumer, fromStart+"--max-messages 2 --isolation-level read_committed").is("committed plain")
	tools.run(kafka.ConsoleConsumer, fromStart+"--max-messages 4").is("committed terminated aborted plain")

	const record = `"data":\{"transactionalId":"%s"\}\},"value":\{"version":\d,"data":\{"producerId":%d,[^{]*"transactionTimeoutMs":600000,"transactionStatus":"%s",`
	formatted(t, tools, client, "__transaction_state", "TransactionLogMessageFormatter").has(
		fmt.Sprintf(record, "committed", committedID, "Ongoing")+`"transactionPartitions":\[\{"topic":"payments","partitionIds":\[0\]\}\]`,
		fmt.Sprintf(record, "committed", committedID, "PrepareCommit"),
		fmt.Sprintf(record, "committed", committedID, "CompleteCommit"),
		fmt.Sprintf(record, "terminated", terminatedID, "PrepareAbort"))
}
