package isr_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// TestScripts runs the stories in testdata. README.md describes their commands.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		c := &cluster{t: t}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			c.out.Reset()
			c.run(command{t, d})
			for _, b := range c.brokers {
				b.answerProducers()
			}
			if c.out.Len() == 0 {
				return "ok"
			}
			return c.out.String()
		})
	})
}

// command is one line of a script.
type command struct {
	t *testing.T
	*datadriven.TestData
}

// number returns the value of an argument, or a default if the command does not have it.
func (c command) number(key string, otherwise int) int {
	c.MaybeScanArgs(c.t, key, &otherwise)
	return otherwise
}

func (c command) text(key string) (value string) {
	c.MaybeScanArgs(c.t, key, &value)
	return value
}

// nodes replaces a list of brokers with that of an argument, if the command has it.
func (c command) nodes(key string, list *[]ids.Node) {
	arg, ok := c.Arg(key)
	if !ok {
		return
	}
	*list = nil
	for _, value := range arg.Vals {
		if id, err := strconv.Atoi(value); err == nil {
			*list = append(*list, ids.Node(id))
		}
	}
}

// operands returns the brokers that a command names by number, and its other arguments that have no value.
func (c *cluster) operands(cmd command) (brokers []*broker, words []string) {
	for _, arg := range cmd.CmdArgs {
		if id, err := strconv.Atoi(arg.Key); err == nil {
			brokers = append(brokers, c.broker(ids.Node(id)))
		} else if len(arg.Vals) == 0 {
			words = append(words, arg.Key)
		}
	}
	return brokers, words
}

func (c *cluster) run(cmd command) {
	brokers, words := c.operands(cmd)
	switch cmd.Cmd {
	case "cluster":
		c.start(cmd)
	case "controller":
		c.commit(cmd)
	case "wait":
		d, err := time.ParseDuration(words[0])
		c.check(err)
		c.now = c.now.Add(d)
	case "replicate":
		c.replicate(brokers)
	case "logs":
		c.printLogs()
	default:
		if len(brokers) == 0 {
			cmd.Fatalf(c.t, "%s names no broker", cmd.Cmd)
		}
		for _, b := range brokers {
			b.run(cmd, words)
		}
	}
}

// start makes a cluster with one partition, which has no leader yet. Broker n has the broker epoch 10n.
func (c *cluster) start(cmd command) {
	c.now, c.image, c.names = time.Unix(1000, 0), metadata.Empty(), map[recordID]string{}
	c.minISR, c.maxLagMessages = cmd.number("min-isr", 1), int64(cmd.number("max-lag-messages", 0))
	c.committed = metadata.Partition{Leader: ids.NoNode}
	c.apply(&metadata.FormatSet{Format: metadata.Format(cmd.number("format", 2))})
	cmd.nodes("replicas", &c.committed.Replicas)
	for _, id := range c.committed.Replicas {
		c.apply(&metadata.Broker{ID: id, Epoch: metadata.BrokerEpoch(10 * id), State: metadata.Active})
		c.brokers = append(c.brokers, newBroker(c, id))
	}
}

// commit plays the controller. It decides nothing: the script says what the controller has committed.
func (c *cluster) commit(cmd command) {
	state := &c.committed
	state.Epoch++
	if cmd.HasArg("leader") {
		state.Leader = ids.Node(cmd.number("leader", 0))
		state.LeaderEpoch++
	}
	if cmd.HasArg("recovery") {
		state.Elections.RecoveredIn = state.LeaderEpoch
	}
	cmd.nodes("isr", &state.ISR)
	cmd.nodes("eligible", &state.Eligible)
	cmd.nodes("last-known", &state.LastKnown)
	cmd.nodes("heard", &state.Elections.Heard)
	cmd.nodes("overruled", &state.Elections.Overruled)
	c.printf("leader %d in epoch %d, ISR %v", state.Leader, state.LeaderEpoch, state.ISR)
	var unaware []ids.Node
	cmd.nodes("unaware", &unaware)
	for _, b := range c.brokers {
		if !slices.Contains(unaware, b.id) {
			b.learn()
		}
	}
}

func (b *broker) run(cmd command, words []string) {
	switch cmd.Cmd {
	case "learn":
		b.learn()
	case "broker":
		b.register(cmd)
	case "produce":
		for _, name := range words {
			b.produce(name, cmd.text("acks") != "1")
		}
	case "fetch":
		req := b.nextFetch()
		req.LeaderEpoch = record.Epoch(cmd.number("leader-epoch", int(req.LeaderEpoch)))
		req.brokerEpoch = metadata.BrokerEpoch(cmd.number("broker-epoch", int(req.brokerEpoch)))
		req.maxRecords = cmd.number("max", req.maxRecords)
		req.losesAnswer = cmd.HasArg("lose-answer")
		b.fetch(req)
	case "alter-partition":
		b.alterPartition(cmd.HasArg("accepted"))
	case "lose-tail":
		b.check(b.log.Truncate(record.Offset(cmd.number("from", 0))))
		b.printLog()
	case "delete-records":
		b.check(b.log.AdvanceStart(record.Offset(cmd.number("before", 0))))
		b.printLog()
	case "purge":
		b.purge = log.Purge{Below: record.Offset(cmd.number("below", 0)), ID: b.purge.ID + 1}
	case "fail-log":
		b.offline = true
		b.resign()
	default:
		b.printf("%s", b.ask(cmd))
	}
}

// register changes what the metadata says of the broker. All brokers learn of that at once.
func (b *broker) register(cmd command) {
	r := *b.image.Broker(b.id)
	switch {
	case cmd.HasArg("restarts"):
		r.Epoch++
		b.printf("broker %d has broker epoch %d", b.id, r.Epoch)
	case cmd.HasArg("fenced"):
		r.State = metadata.Fenced
	case cmd.HasArg("active"):
		r.State = metadata.Active
	case cmd.HasArg("rack"):
		r.Rack = cmd.text("rack")
	default:
		conditions := map[string]vfs.Condition{"writable": vfs.Writable, "full": vfs.Full, "failing": vfs.Failing, "stalled": vfs.Stalled}
		r.Disk = conditions[cmd.text("disk")]
	}
	b.apply(&r)
	for _, other := range b.brokers {
		if other.leader != nil {
			other.review()
		}
	}
}

// ask answers the commands that change nothing.
func (b *broker) ask(cmd command) string {
	bounds := b.log.Bounds()
	switch cmd.Cmd {
	case "latest-offset":
		if b.leader.MayTrailPredecessor(bounds) {
			return "OFFSET_NOT_AVAILABLE"
		}
		return fmt.Sprint(bounds.HighWatermark)
	case "low-watermark":
		return fmt.Sprint(b.leader.LowWatermark(bounds.Start, b.image))
	case "read-replica":
		id := b.leader.PreferredReadReplica(cmd.text("rack"), record.Offset(cmd.number("offset", 0)), b.image)
		if id == ids.NoNode {
			return "the leader"
		}
		return fmt.Sprint("broker ", id)
	case "purge-limit":
		if limit := b.leader.PurgeLimit(b.image, b.now); limit != log.NoPurgeLimit {
			return fmt.Sprint("keeps tombstones from offset ", limit)
		}
		return "no limit"
	case "if-stalled":
		if isr.HasSuccessor(b.image, &b.state, b.id) {
			return "turns requests away, as another replica takes over"
		}
		return "keeps its requests, as nobody can take over"
	case "if-damaged":
		return map[isr.DamageVerdict]string{
			isr.KeepDamaged:     "keeps its files",
			isr.AnnounceDiscard: "first tells the controller that it will discard its log",
			isr.CopyAgain:       "sets its files aside and copies again",
		}[isr.JudgeDamagedLog(&b.state, b.id)]
	}
	cmd.Fatalf(b.t, "unknown command %s", cmd.Cmd)
	return ""
}
