package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
)

// controllerPatience is long enough for the quorum to elect a leader.
const controllerPatience = 5 * time.Second

type healthCommand struct {
	Connection
}

func (*healthCommand) Help() string {
	return "Healthy means that the cluster has a controller, that every listed broker answers at its advertised address, and that " +
		"every partition has a leader and enough replicas in sync to be written. No fault or known damage may make " +
		"clients fail or wait. The console's warnings are printed as notes.\n\n" +
		examples("kserve health", "until kserve health -b kafka:9092; do sleep 1; done")
}

func (*healthCommand) run(ctx context.Context, s *Session) error {
	l, err := s.Layout(ctx)
	if err != nil {
		return err
	}
	var shrunk []string
	for _, t := range l.Topics {
		if slices.ContainsFunc(t.Partitions, admin.Partition.UnderReplicated) {
			shrunk = append(shrunk, t.Name)
		}
	}
	configs, err := s.topicConfigs(ctx, false, shrunk...)
	if err != nil {
		return err
	}
	remedy := s.leaderlessRemedy(ctx, l)
	// A broker that is silent may use up all the time, so the controller is asked meanwhile.
	ofController := make(chan []string, 1)
	go func() { ofController <- s.controllerProblems(ctx) }()
	ofConsole := make(chan []inspect.HealthProblem, 1)
	go func() { ofConsole <- s.consoleProblems(ctx, l.Brokers) }()
	problems, notes, badDisks := s.askBrokers(ctx, l.Brokers)
	problems = append(problems, <-ofController...)
	problems = append(problems, layoutProblems(l, configs, remedy)...)
	for _, p := range <-ofConsole {
		text := visible.Line(strings.TrimSuffix(p.Text, "."))
		unreported := func(id ids.Node) bool { return !slices.Contains(badDisks, id) }
		switch {
		case !p.IsError():
			notes = append(notes, text)
		case len(p.Disks) == 0 || slices.ContainsFunc(p.Disks, unreported): // Otherwise the brokers have reported these disks.
			problems = append(problems, text)
		}
	}
	text := ""
	if len(problems) == 0 {
		text = fmt.Sprintf("Healthy: %s, %s.\n", Count(len(l.Brokers), "broker"), Count(len(l.Partitions()), "partition"))
	}
	for _, note := range notes {
		text += "Note: " + note + ".\n"
	}
	err = show(s, struct {
		Healthy  bool     `json:"healthy"`
		Problems []string `json:"problems"`
		Notes    []string `json:"notes,omitempty"`
	}{len(problems) == 0, problems, notes}, text)
	if len(problems) > 0 {
		return errors.New("not healthy: " + strings.Join(problems, "; "))
	}
	return err
}

// brokerHealth is what one broker says about itself.
type brokerHealth struct {
	problem     string // empty if there is none
	diskTrouble bool   // the broker has said that its disk takes no writes
	notes       []string
}

// askBrokers returns the brokers' problems, the notes on their directories, each once, and the brokers that cannot write.
func (s *Session) askBrokers(ctx context.Context, brokers []admin.Broker) (problems, notes []string, badDisks []ids.Node) {
	answers := make([]brokerHealth, len(brokers))
	var pings sync.WaitGroup
	for i, b := range brokers {
		pings.Go(func() {
			if err := ping(ctx, s.Client.Broker(int(b.ID))); err != nil {
				answers[i].problem = pingProblem(b, err)
				return
			}
			answers[i] = s.askDirectory(ctx, b)
		})
	}
	pings.Wait()
	problems = []string{} // --json prints a list even if it is empty.
	for i, answer := range answers {
		if answer.problem != "" {
			problems = append(problems, answer.problem)
		}
		if answer.diskTrouble {
			badDisks = append(badDisks, ids.Node(brokers[i].ID))
		}
		notes = append(notes, slices.DeleteFunc(answer.notes, func(note string) bool { return slices.Contains(notes, note) })...)
	}
	return problems, notes, badDisks
}

func pingProblem(b admin.Broker, err error) string {
	if isHangUp(err) {
		return fmt.Sprintf("broker %d closes new connections at %s: see its log; if it is at its limit on connections, "+
			"close idle clients, or raise the limit that the log names", b.ID, b.Address)
	}
	return fmt.Sprintf("broker %d does not answer at %s: start it, or correct the address that it advertises", b.ID, b.Address)
}

// controllerProblems has a problem if no controller answers. It has none if the user may not ask, or the cluster has no quorum.
func (s *Session) controllerProblems(ctx context.Context) []string {
	ctx, cancel := context.WithTimeout(ctx, controllerPatience)
	defer cancel()
	q, err := s.Quorum(ctx)
	if err == nil && q.LeaderID < 0 || errors.Is(err, context.DeadlineExceeded) || kerr.IsRetriable(err) {
		return []string{"no controller answers, so topics cannot be changed and no failed leader is replaced: " +
			"start the voters that are down, since most of them must be running"}
	}
	return nil
}

// layoutProblems reports the partitions that cannot be written. It needs the configs of the topics that are under-replicated.
func layoutProblems(l admin.Layout, configs map[string]map[string]string, leaderlessRemedy string) (problems []string) {
	var leaderless, unwritable int
	for _, p := range l.Partitions() {
		minISR, _ := strconv.Atoi(configs[p.Topic]["min.insync.replicas"])
		if p.Offline() {
			leaderless++
		} else if len(p.ISR) < min(minISR, len(p.Replicas)) {
			unwritable++
		}
	}
	if len(l.Brokers) == 0 {
		problems = append(problems, "no broker is ready yet")
	}
	if leaderless > 0 {
		problems = append(problems, "no leader for "+Count(leaderless, "partition")+": "+leaderlessRemedy)
	}
	if unwritable > 0 {
		problems = append(problems, "fewer than min.insync.replicas for "+Count(unwritable, "partition")+
			": see kserve topics describe --under-replicated-partitions")
	}
	return problems
}
