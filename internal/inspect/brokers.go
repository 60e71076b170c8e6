package inspect

import (
	"context"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/internal/config"
)

// BrokerList is a page of the registered brokers, in the order of their ids.
type BrokerList struct {
	Total   int      `json:"total"`
	Brokers []Broker `json:"brokers"`
}

// Broker is a registered broker. The figures from Size on are its own word, and 0 unless it is reachable.
type Broker struct {
	ID          config.NodeID `json:"id"`
	State       string        `json:"state"`
	Rack        string        `json:"rack"`
	Address     string        `json:"address"`
	Local       bool          `json:"local"`
	Reachable   bool          `json:"reachable"`
	Leaders     int           `json:"leaders"`
	Preferred   int           `json:"preferred"`
	Replicas    int           `json:"replicas"`
	Size        int64         `json:"size_bytes"`
	Connections int           `json:"connections"`
	Requests    uint64        `json:"requests"`
	BytesIn     int64         `json:"bytes_in"`
	BytesOut    int64         `json:"bytes_out"`
	RecordsIn   int64         `json:"records_in"`
}

// workload is what a broker holds and has done.
type workload struct {
	replica.Volume
	Size        int64
	Requests    uint64
	Connections int
}

var workloadQuery = query[struct{}, workload]{name: "workload", answer: func(_ context.Context, n *Node, _ struct{}) (workload, error) {
	w := workload{Volume: n.Replicas.Volume()}
	w.Connections, w.Requests = n.Traffic.Totals()
	for s := range n.Replicas.AllStats() {
		w.Size += s.Size
	}
	return w, nil
}}

// Brokers lists the registered brokers.
func (c *Cluster) Brokers(ctx context.Context, page Page) BrokerList {
	image := c.Metadata()
	all, asked, preferred := image.Brokers(), map[config.NodeID]struct{}{}, map[config.NodeID]int{}
	for _, b := range cut(all, page) {
		asked[b.ID] = struct{}{}
	}
	for p := range image.Partitions() {
		preferred[p.Replicas[0]]++
	}
	workloads, list := workloadQuery.survey(ctx, c, asked), BrokerList{Total: len(all), Brokers: []Broker{}}
	for _, b := range cut(all, page) {
		w, reachable := workloads[b.ID]
		load := image.Load(b.ID)
		list.Brokers = append(list.Brokers, Broker{
			ID: b.ID, State: b.State.String(), Rack: b.Rack, Address: addressOf(b), Local: slices.Contains(c.Local(), b.ID), Reachable: reachable,
			Leaders: load.Leads, Preferred: preferred[b.ID], Replicas: load.Replicas,
			Size: w.Size, Connections: w.Connections, Requests: w.Requests, BytesIn: w.BytesIn, BytesOut: w.BytesOut, RecordsIn: w.RecordsIn,
		})
	}
	return list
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
