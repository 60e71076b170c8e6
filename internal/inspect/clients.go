package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/internal/traffic"
)

// maxClientBytes is how much JSON one broker gives of its clients, which suits about 4,000.
const maxClientBytes = quorum.MaxQueryBytes / 2

// ClientList is a page of the cluster's clients, those that are connected first.
type ClientList struct {
	Total int `json:"total"`
	// Incomplete says that an active broker has not answered, or has had too many to tell of.
	Incomplete bool     `json:"incomplete"`
	Clients    []Client `json:"clients"`
}

// Client is one client, on all brokers.
type Client struct {
	traffic.Client
	// Brokers are those that it is connected to or, if there is none, those that it has left.
	Brokers []config.NodeID `json:"brokers"`
}

type brokerClients struct {
	Clients []traffic.Client
	Cut     bool
}

var clientsQuery = query[string, brokerClients]{name: "clients", answer: func(_ context.Context, n *Node, search string) (brokerClients, error) {
	clients := slices.DeleteFunc(n.Traffic.Clients(), func(c traffic.Client) bool {
		return !slices.ContainsFunc([]string{c.ClientID, c.Host, c.Principal, c.Software}, func(name string) bool { return matches(name, search) })
	})
	slices.SortFunc(clients, compareClients)
	size := 0
	for i, c := range clients {
		encoded, err := json.Marshal(c)
		if size += len(encoded); err != nil || size > maxClientBytes {
			return brokerClients{clients[:i], true}, err
		}
	}
	return brokerClients{Clients: clients}, nil
}}

func compareClients(a, b traffic.Client) int {
	return cmp.Or(min(b.Connections, 1)-min(a.Connections, 1),
		cmp.Compare(a.ClientID, b.ClientID), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Principal, b.Principal))
}

// Clients lists the clients whose id, host, principal or software holds what is searched for.
func (c *Cluster) Clients(ctx context.Context, search string, page Page) (list ClientList) {
	image := c.Metadata()
	answers := clientsQuery.survey(ctx, c, everyBroker(image, search))
	all := map[traffic.Who]Client{}
	for _, b := range image.Brokers() {
		answer, answered := answers[b.ID]
		list.Incomplete = list.Incomplete || answer.Cut || !answered && b.IsActive()
		for _, here := range answer.Clients {
			sum := all[here.Who]
			if sum.Connections == 0 && here.Connections > 0 {
				sum.Brokers = nil
			}
			if sum.Connections == 0 || here.Connections > 0 {
				sum.Brokers = append(sum.Brokers, b.ID)
			}
			sum.Add(here)
			all[here.Who] = sum
		}
	}
	clients := slices.SortedFunc(maps.Values(all), func(a, b Client) int { return compareClients(a.Client, b.Client) })
	list.Total, list.Clients = len(clients), cut(clients, page)
	return list
}
