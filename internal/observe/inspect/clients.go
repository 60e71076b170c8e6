package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/observe/query"
	"github.com/kserve-broker/kserve/internal/observe/traffic"
)

// maxClientBytes bounds the JSON in which one broker lists its clients. It has room for about 4,000.
const maxClientBytes = quorum.MaxQueryBytes / 2

// ClientList is a page of the cluster's clients, those that are connected first.
type ClientList struct {
	Total int `json:"total"`
	// Incomplete says that there are gaps. The total, and each client's counts, are then lower bounds.
	Incomplete bool        `json:"incomplete"`
	Gaps       []ClientGap `json:"gaps"`
	Clients    []Client    `json:"clients"`
}

// ClientGap names a broker whose clients are missing from a list, in whole or in part.
type ClientGap struct {
	Broker ids.Node  `json:"broker"`
	Reason GapReason `json:"reason"`
	// Since is when the history of a restarted broker begins.
	Since time.Time `json:"since,omitzero"`
}

// GapReason says why a broker's clients are missing.
type GapReason string

// These are the reasons.
const (
	GapNoAnswer  GapReason = "no_answer"
	GapNotAsked  GapReason = "not_asked" // No node of this process is running, so there is none to ask through.
	GapRestarted GapReason = "restarted" // Its process has restarted, and has forgotten clients that would still be listed.
	GapTooMany   GapReason = "too_many"
)

// Client is one client, on all brokers.
type Client struct {
	traffic.Client
	// Brokers are those that it is connected to or, if there is none, those that it has left.
	Brokers []ids.Node `json:"brokers"`
}

type brokerClients struct {
	Clients []traffic.Client
	Cut     bool
	// Began is when the broker's process started, and Restarted says that it found the data of an earlier one.
	Began     time.Time
	Restarted bool
	// Age is the time since Began, by the broker's own clock.
	Age time.Duration
}

var clientsQuery = query.Query[string, brokerClients]{
	Name: "clients",
	Answer: func(_ context.Context, n *query.Node, search string) (brokerClients, error) {
		return clientsOf(n.Traffic.ClientList(), search), nil
	},
}

func clientsOf(clientList *traffic.ClientList, search string) brokerClients {
	answer := brokerClients{Began: clientList.Began, Restarted: clientList.Restarted, Age: time.Since(clientList.Began)}
	answer.Clients = slices.DeleteFunc(clientList.Clients(), func(c traffic.Client) bool {
		names := []string{c.ClientID, c.Host, c.Principal, c.Software}
		for _, e := range c.Errors {
			names = append(names, e.User)
		}
		return !slices.ContainsFunc(names, func(name string) bool { return matches(name, search) })
	})
	slices.SortFunc(answer.Clients, compareClients)
	answer.Clients, answer.Cut = firstThatFit(answer.Clients)
	return answer
}

// firstThatFit returns as many of a broker's clients as fit in its answer, and reports whether any are left out.
func firstThatFit[T any](clients []T) (_ []T, cut bool) {
	size := 0
	for i, c := range clients {
		encoded, err := json.Marshal(c)
		size += len(encoded)
		if err != nil || size > maxClientBytes {
			return clients[:i], true
		}
	}
	return clients, false
}

// firstStarts remembers when each broker's process had started at its first answer. This reveals the restart of
// a broker that has also lost its data, and therefore cannot tell by itself that it has run before.
type firstStarts struct {
	mu    sync.Mutex
	began map[ids.Node]time.Time
}

func (s *firstStarts) differs(id ids.Node, began time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.began == nil {
		s.began = map[ids.Node]time.Time{}
	}
	if _, known := s.began[id]; !known {
		s.began[id] = began
	}
	return !s.began[id].Equal(began)
}

func compareClients(a, b traffic.Client) int {
	return cmp.Or(min(b.Connections, 1)-min(a.Connections, 1),
		cmp.Compare(a.ClientID, b.ClientID), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Principal, b.Principal))
}

// clientsByBroker asks the brokers of other processes. For the brokers of this process it reads the client lists
// directly, whether or not those brokers are running.
func (c *Cluster) clientsByBroker(ctx context.Context, image *metadata.Image, search string) map[ids.Node]brokerClients {
	questions := query.EveryBroker(image, search)
	answers := map[ids.Node]brokerClients{}
	for id := range questions {
		if clientList := c.ClientLists[id]; clientList != nil {
			answers[id] = clientsOf(clientList, search)
			delete(questions, id)
		}
	}
	maps.Copy(answers, clientsQuery.AskAll(ctx, c, questions))
	return answers
}

// clientGaps returns the reasons why some of one broker's clients are missing from the answers.
func (c *Cluster) clientGaps(id ids.Node, answers map[ids.Node]brokerClients) (gaps []ClientGap) {
	answer, answered := answers[id]
	switch {
	case !answered && len(query.AwakeNodes(c)) == 0:
		return []ClientGap{{Broker: id, Reason: GapNotAsked}}
	case !answered:
		return []ClientGap{{Broker: id, Reason: GapNoAnswer}}
	}
	restarted := c.firstStarts.differs(id, answer.Began) || answer.Restarted
	if restarted && answer.Age <= traffic.KeepDeparted {
		gaps = append(gaps, ClientGap{Broker: id, Reason: GapRestarted, Since: answer.Began})
	}
	if answer.Cut {
		gaps = append(gaps, ClientGap{Broker: id, Reason: GapTooMany})
	}
	return gaps
}

// Clients lists the clients whose id, host, principal, software or failed login holds what is searched for.
func (c *Cluster) Clients(ctx context.Context, search string, page Page) ClientList {
	image := c.Metadata()
	answers := c.clientsByBroker(ctx, image, search)
	list := ClientList{Gaps: []ClientGap{}}
	all := map[traffic.ClientKey]Client{}
	for _, b := range image.Brokers() {
		list.Gaps = append(list.Gaps, c.clientGaps(b.ID, answers)...)
		for _, here := range answers[b.ID].Clients {
			sum := all[here.ClientKey]
			if sum.Connections == 0 && here.Connections > 0 {
				sum.Brokers = nil
			}
			if sum.Connections == 0 || here.Connections > 0 {
				sum.Brokers = append(sum.Brokers, b.ID)
			}
			sum.Add(here)
			all[here.ClientKey] = sum
		}
	}
	clients := slices.SortedFunc(maps.Values(all), func(a, b Client) int { return compareClients(a.Client, b.Client) })
	list.Total = len(clients)
	list.Incomplete = len(list.Gaps) > 0
	list.Clients = pageOf(clients, page)
	return list
}
