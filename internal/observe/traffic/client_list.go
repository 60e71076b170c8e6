package traffic

import (
	"container/list"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// KeepDeparted is how long a client stays listed after its last connection has closed, unless maxDeparted
	// others have left since.
	KeepDeparted = 10 * time.Minute
	maxDeparted  = 500
)

// ClientList holds the clients of one broker. It outlives the broker's runs, so that the errors which led up to a
// stop can be read after it. Its zero value is empty, and it is safe for concurrent use.
type ClientList struct {
	// Began is when its process started, and Restarted says that the broker had run before that. They never change.
	Began     time.Time
	Restarted bool

	mu       sync.Mutex
	open     map[*conn]struct{}
	departed departures
}

// Clients returns the clients that are connected or have lately left, in no order. Brokers are not among them.
func (l *ClientList) Clients() []Client {
	all := map[ClientKey]Client{}
	l.mu.Lock()
	l.departed.forget(time.Now())
	for who, e := range l.departed.byName {
		all[who] = e.Value.(*departure).Client
	}
	open := slices.Collect(maps.Keys(l.open))
	l.mu.Unlock()
	for _, c := range open {
		if one, heard := c.client(); heard && !c.peer.Load() {
			sum := all[one.ClientKey]
			sum.Add(one)
			all[one.ClientKey] = sum
		}
	}
	return slices.Collect(maps.Values(all))
}

// Forget drops the clients that have left.
func (l *ClientList) Forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.departed = departures{}
}

// connections counts the open connections of clients.
func (l *ClientList) connections() (n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.open {
		if !c.peer.Load() {
			n++
		}
	}
	return n
}

func (l *ClientList) add(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == nil {
		l.open = map[*conn]struct{}{}
	}
	l.open[c] = struct{}{}
}

func (l *ClientList) remove(c *conn) {
	client, heard := c.client()
	client.Connections = 0
	// Brokers are not listed. A connection that claimed to be a broker and failed to prove it is listed, with its errors.
	listed := heard && (!c.peer.Load() || !c.call.ActsAsNode() && len(client.Errors) > 0)
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.open, c)
	if listed {
		l.departed.add(client, time.Now())
	}
}

// departures remembers closed connections. Its zero value is empty.
type departures struct {
	byName map[ClientKey]*list.Element
	order  list.List // of *departure, oldest first
}

type departure struct {
	Client
	at time.Time
}

func (d *departures) add(c Client, now time.Time) {
	if d.byName == nil {
		d.byName = map[ClientKey]*list.Element{}
	}
	d.forget(now)
	e := d.byName[c.ClientKey]
	if e == nil {
		e = d.order.PushBack(&departure{})
		d.byName[c.ClientKey] = e
	}
	d.order.MoveToBack(e)
	sum := e.Value.(*departure)
	sum.Add(c)
	sum.at = now
	d.forget(now)
}

func (d *departures) forget(now time.Time) {
	for e := d.order.Front(); e != nil; e = d.order.Front() {
		oldest := e.Value.(*departure)
		if d.order.Len() <= maxDeparted && now.Sub(oldest.at) <= KeepDeparted {
			return
		}
		delete(d.byName, oldest.ClientKey)
		d.order.Remove(e)
	}
}
