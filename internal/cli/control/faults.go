package control

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/web/api"
)

type faultCommands struct {
	Client
	Stop       faultStop       `cmd:"" help:"Stop a broker cleanly, after it has handed over what it leads."`
	Kill       faultKill       `cmd:"" help:"End a broker as kill -9 would."`
	Pause      faultPause      `cmd:"" help:"Freeze a broker: its connections stay open, and nothing moves on them."`
	Restart    faultRestart    `cmd:"" help:"Start a broker again on its ports and data, after a clean stop if it runs."`
	Cut        faultCut        `cmd:"" help:"Cut a broker off from other nodes."`
	CutClients faultCutClients `cmd:"" help:"Cut a broker off from clients."`
	Hold       faultHold       `cmd:"" help:"Keep a broker from copying its leaders, so that it leaves the ISR."`
	FillDisk   faultFillDisk   `cmd:"" help:"Leave no room on a broker's disk."`
	MoveLeader faultMoveLeader `cmd:"" help:"Make an in-sync replica the leader of a partition."`
	Error      faultError      `cmd:"" help:"Answer requests with a Kafka error."`
	Delay      faultDelay      `cmd:"" help:"Delay requests."`
	Drop       faultDrop       `cmd:"" help:"Close the connection instead of answering requests."`
	List       faultList       `cmd:"" help:"List the faults in force."`
	Heal       faultHeal       `cmd:"" help:"End some faults, or all."`
}

func (*faultCommands) Help() string {
	return faultExamples("kill 2", "drop --api Produce --after --times 1", "list", "heal")
}

func faultExamples(lines ...string) string {
	const command = "\n  kserve fault "
	return "Examples:" + command + strings.Join(lines, command)
}

func (c *faultCommands) inject(want fault.Fault) error {
	got, err := callHTTP[fault.Fault](&c.Client, http.MethodPost, "/faults", want)
	if err != nil {
		return err
	}
	return c.print(got, describeFault(got))
}

// describeFault writes a fault as the arguments that inject it. A rule that names no broker says which it acts on.
func describeFault(f fault.Fault) string {
	line := fmt.Sprintf("fault %d: %s", f.ID, cli.AsOneWord(string(f.Kind)))
	add := func(given bool, format string, value any) {
		if given {
			line += fmt.Sprintf(format, value)
		}
	}
	add(f.Error != "", " %s", cli.AsOneWord(f.Error))
	add(f.Delay != 0, " %v", time.Duration(f.Delay))
	if f.Broker != nil {
		add(f.Kind.IsRule(), " %s", "--broker")
		add(true, " %d", *f.Broker)
	}
	for _, other := range f.From {
		add(true, " %d", other)
	}
	add(f.API != "", " --api %s", cli.AsOneWord(f.API))
	add(f.Topic != "", " --topic %s", cli.AsOneWord(f.Topic))
	add(f.ClientID != "", " --client-id %s", cli.AsOneWord(f.ClientID))
	add(f.After, " %s", "--after")
	add(f.Times != 0, " --times %d", f.Times)
	add(len(f.ActsOn) > 0 && f.Broker == nil, " (on %s)", describeBrokers(f.ActsOn))
	add(f.Hits != 0, " (hits: %d)", f.Hits)
	return line
}

func describeBrokers(ids []int32) string {
	if len(ids) == 1 {
		return fmt.Sprintf("broker %d", ids[0])
	}
	return "brokers " + strings.ReplaceAll(cli.Numbers(ids), ",", ", ")
}

// faultNode is the argument of a fault that happens to one node.
type faultNode struct {
	ID int32 `arg:"" help:"The id of the broker or controller."`
}

func (n *faultNode) faultOf(kind fault.Kind) fault.Fault {
	return fault.Fault{Kind: kind, Broker: &n.ID}
}

type (
	faultStop       struct{ faultNode }
	faultKill       struct{ faultNode }
	faultPause      struct{ faultNode }
	faultCutClients struct{ faultNode }
	faultHold       struct{ faultNode }
	faultFillDisk   struct{ faultNode }
	faultRestart    struct{ faultNode }
)

func (*faultStop) Help() string       { return faultExamples("stop 2", "restart 2") }
func (*faultKill) Help() string       { return faultExamples("kill 2", "restart 2") }
func (*faultPause) Help() string      { return faultExamples("pause 2", "heal") }
func (*faultCutClients) Help() string { return faultExamples("cut-clients 2", "heal") }
func (*faultHold) Help() string       { return faultExamples("hold 2", "heal") }
func (*faultFillDisk) Help() string   { return faultExamples("fill-disk 2", "heal") }
func (*faultRestart) Help() string    { return faultExamples("restart 2") }

func (f *faultStop) Run(c *faultCommands) error       { return c.inject(f.faultOf(fault.Stop)) }
func (f *faultKill) Run(c *faultCommands) error       { return c.inject(f.faultOf(fault.Kill)) }
func (f *faultPause) Run(c *faultCommands) error      { return c.inject(f.faultOf(fault.Pause)) }
func (f *faultCutClients) Run(c *faultCommands) error { return c.inject(f.faultOf(fault.CutClients)) }
func (f *faultHold) Run(c *faultCommands) error       { return c.inject(f.faultOf(fault.Hold)) }
func (f *faultFillDisk) Run(c *faultCommands) error   { return c.inject(f.faultOf(fault.FillDisk)) }

func (f *faultRestart) Run(c *faultCommands) error {
	return c.change(http.MethodPost, fmt.Sprintf("/brokers/%d/restart", f.ID), nil, fmt.Sprintf("node %d has restarted", f.ID))
}

type faultCut struct {
	faultNode
	Other []int32 `arg:"" optional:"" help:"The nodes to part it from (default: all others, controllers too)."`
}

func (*faultCut) Help() string { return faultExamples("cut 2", "cut 2 1 3", "heal") }

func (f *faultCut) Run(c *faultCommands) error {
	return c.inject(fault.Fault{Kind: fault.Cut, Broker: &f.ID, From: f.Other})
}

type faultMoveLeader struct {
	Topic     string `arg:"" help:"The topic's name."`
	Partition int32  `arg:"" help:"The partition's number."`
	ID        int32  `arg:"" help:"The id of the broker that is to lead it."`
}

func (*faultMoveLeader) Help() string { return faultExamples("move-leader orders 0 2") }

func (f *faultMoveLeader) Run(c *faultCommands) error {
	f.Topic = strings.TrimSpace(f.Topic)
	if f.Topic == "" || f.Topic == "." || f.Topic == ".." { // A URL's path cannot carry these names.
		return fmt.Errorf("%q is no topic's name", f.Topic)
	}
	return c.change(http.MethodPost, fmt.Sprintf("/topics/%s/partitions/%d/leader", url.PathEscape(f.Topic), f.Partition),
		api.NewLeader{Broker: &f.ID}, fmt.Sprintf("broker %d leads %s-%d", f.ID, f.Topic, f.Partition))
}

// faultRule holds the flags that all rules take.
type faultRule struct {
	API      string `name:"api" placeholder:"NAME" help:"Only this API, such as Produce."`
	Topic    string `placeholder:"NAME" help:"Only requests that name this topic."`
	ClientID string `placeholder:"ID" help:"Only this client id."`
	Broker   *int32 `placeholder:"ID" help:"Only on this broker (default: every broker of the process)."`
	Times    int    `placeholder:"N" help:"Heal after N requests (default: last until healed)."`
	After    bool   `help:"Let the request take effect first."`
}

func (r *faultRule) with(f fault.Fault) fault.Fault {
	f.API, f.Topic, f.ClientID, f.Broker, f.Times, f.After = r.API, r.Topic, r.ClientID, r.Broker, r.Times, r.After
	return f
}

type faultError struct {
	Code string `arg:"" help:"The error's name or number."`
	faultRule
}

func (*faultError) Help() string {
	return faultExamples("error NOT_ENOUGH_REPLICAS --api Produce --topic orders --times 3",
		"error REQUEST_TIMED_OUT --api Produce --after")
}

func (f *faultError) Run(c *faultCommands) error {
	return c.inject(f.with(fault.Fault{Kind: fault.Error, Error: f.Code}))
}

type faultDelay struct {
	Duration fault.Duration `arg:"" help:"How long, such as 250ms or 2s."`
	faultRule
}

func (*faultDelay) Help() string { return faultExamples("delay 2s --api Fetch --client-id billing") }

func (f *faultDelay) Run(c *faultCommands) error {
	return c.inject(f.with(fault.Fault{Kind: fault.Delay, Delay: f.Duration}))
}

type faultDrop struct{ faultRule }

func (*faultDrop) Help() string {
	return faultExamples("drop --api Produce --after --times 1", "drop --client-id billing --broker 2")
}

func (f *faultDrop) Run(c *faultCommands) error {
	return c.inject(f.with(fault.Fault{Kind: fault.Drop}))
}

type faultList struct{}

func (*faultList) Help() string { return faultExamples("list", "list --json") }

func (*faultList) Run(c *faultCommands) error {
	list, err := callHTTP[api.FaultList](&c.Client, http.MethodGet, "/faults", nil)
	if err != nil {
		return err
	}
	var lines []string
	for _, f := range list.Faults {
		lines = append(lines, describeFault(f))
	}
	return c.print(list, cmp.Or(strings.Join(lines, "\n"), "no fault is in force"))
}

type faultHeal struct {
	ID []int `arg:"" optional:"" help:"The ids of faults, not of brokers, as fault list shows them (default: all)."`
}

func (*faultHeal) Help() string { return faultExamples("heal", "heal 1 3") }

// Run goes on past an id that fails, since a rule may have healed by itself meanwhile.
func (f *faultHeal) Run(c *faultCommands) (errs error) {
	if len(f.ID) == 0 {
		return c.change(http.MethodDelete, "/faults", nil, "all faults are healed")
	}
	for _, id := range f.ID {
		errs = errors.Join(errs, c.change(http.MethodDelete, fmt.Sprintf("/faults/%d", id), nil, fmt.Sprintf("fault %d is healed", id)))
	}
	return errs
}
