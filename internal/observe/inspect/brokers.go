package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// BrokerList is a page of the registered brokers, in the order of their ids.
type BrokerList struct {
	Total   int      `json:"total"`
	Brokers []Broker `json:"brokers"`
}

// Broker is a registered broker. The figures from Size on come from the broker itself, and are nil unless it is reachable.
type Broker struct {
	ID        ids.Node `json:"id"`
	State     string   `json:"state"`
	Rack      string   `json:"rack"`
	Address   string   `json:"address"`
	Local     bool     `json:"local"`
	Reachable bool     `json:"reachable"`
	Leaders   int      `json:"leaders"`
	Preferred int      `json:"preferred"`
	Replicas  int      `json:"replicas"`
	// Size is also nil while the broker cannot measure all of its logs.
	Size        *int64  `json:"size_bytes"`
	Connections *int    `json:"connections"`
	Requests    *uint64 `json:"requests"`
	BytesIn     *int64  `json:"bytes_in"`
	BytesOut    *int64  `json:"bytes_out"`
	RecordsIn   *int64  `json:"records_in"`
	// Run is new at each start of the broker, when its counters begin again at 0.
	Run *string `json:"run"`
	// MeasuredAt is when the counters were read, by the broker's clock.
	MeasuredAt *time.Time `json:"measured_at"`
}

// workload is the size of a broker's logs, and its traffic since it started.
type workload struct {
	replica.Volume
	Size        int64
	Requests    uint64
	Connections int
	// Unmeasured says that Size lacks some logs.
	Unmeasured bool
	// A broker of the release before format 2 sends neither of these.
	Run        *string
	MeasuredAt *time.Time
}

var workloadQuery = query.Query[struct{}, workload]{Name: "workload", Answer: workloadOf}

func workloadOf(_ context.Context, n *query.Node, _ struct{}) (workload, error) {
	w := workload{Volume: n.Replicas.Volume(), Run: new(n.Run()), MeasuredAt: new(time.Now()), Unmeasured: n.Replicas.Stalled()}
	w.Connections, w.Requests = n.Traffic.Totals()
	for s := range n.Replicas.AllStats() {
		w.Size += s.Size
		w.Unmeasured = w.Unmeasured || s.Offline
	}
	return w, nil
}

// Brokers lists the registered brokers.
func (c *Cluster) Brokers(ctx context.Context, page Page) BrokerList {
	image := c.Metadata()
	all, asked, preferred := image.Brokers(), map[ids.Node]struct{}{}, map[ids.Node]int{}
	for _, b := range pageOf(all, page) {
		asked[b.ID] = struct{}{}
	}
	for p := range image.Partitions() {
		preferred[p.Replicas[0]]++
	}
	workloads, list := workloadQuery.AskAll(ctx, c, asked), BrokerList{Total: len(all), Brokers: []Broker{}}
	for _, b := range pageOf(all, page) {
		w, reachable := workloads[b.ID]
		load := image.Load(b.ID)
		broker := Broker{
			ID: b.ID, State: b.State.String(), Rack: b.Rack, Address: addressOf(b),
			Local: slices.Contains(c.Local(), b.ID), Reachable: reachable,
			Leaders: load.Leads, Preferred: preferred[b.ID], Replicas: load.Replicas,
		}
		if reachable {
			broker.setWorkload(w)
		}
		list.Brokers = append(list.Brokers, broker)
	}
	return list
}

func (b *Broker) setWorkload(w workload) {
	if !w.Unmeasured {
		b.Size = &w.Size
	}
	b.Connections = &w.Connections
	b.Requests = &w.Requests
	b.BytesIn = &w.BytesIn
	b.BytesOut = &w.BytesOut
	b.RecordsIn = &w.RecordsIn
	b.Run = w.Run
	b.MeasuredAt = w.MeasuredAt
}

// addressOf returns the address that a broker advertises on its first listener.
func addressOf(b *metadata.Broker) string {
	if len(b.Endpoints) == 0 {
		return ""
	}
	e := b.Endpoints[0]
	if e.OutsideHost != "" {
		e.Host, e.Port = e.OutsideHost, e.OutsidePort
	}
	return config.Listener{Host: e.Host, Port: int(e.Port)}.Addr()
}
