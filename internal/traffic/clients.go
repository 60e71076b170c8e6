package traffic

import (
	"container/list"
	"maps"
	"net"
	"slices"
	"strings"
	"time"
)

const (
	// A client stays listed for keepDeparted after its last connection has closed, unless maxDeparted
	// others have left since.
	keepDeparted = 10 * time.Minute
	maxDeparted  = 500
	// maxErrors is how many different errors are kept of a client.
	maxErrors = 8

	// Longer texts are cut, and end in an ellipsis.
	maxNameBytes     = 200
	maxSoftwareBytes = 64
	maxErrorBytes    = 300
)

// Who is what the connections of one client have in common.
type Who struct {
	ClientID  string `json:"client_id"`
	Host      string `json:"host"`
	Principal string `json:"principal"`
}

// Client sums up a client's connections, open and lately closed. Its JSON form is offered to users.
type Client struct {
	Who
	// Listener and the software are those of the connection that was used last.
	Listener        string `json:"listener"`
	Software        string `json:"software"`
	SoftwareVersion string `json:"software_version"`
	// Connections counts those that are open.
	Connections int       `json:"connections"`
	Since       time.Time `json:"since"`
	LastRequest time.Time `json:"last_request"`
	Requests    uint64    `json:"requests"`
	// Errors has the newest first.
	Errors []Error `json:"errors"`
}

// Error is an error that a client has met. Its JSON form is offered to users.
type Error struct {
	// Time is when it last did.
	Time time.Time `json:"time"`
	// API is empty if the broker refused the connection. Error is then the reason, and otherwise Kafka's name.
	API   string `json:"api"`
	Error string `json:"error"`
	Count uint64 `json:"count"`
}

// Add takes in other connections of the same client. The zero Client has none.
func (c *Client) Add(other Client) {
	if c.Since.IsZero() || other.Since.Before(c.Since) {
		c.Since = other.Since
	}
	newer := !other.LastRequest.Before(c.LastRequest)
	if newer {
		c.Who, c.Listener, c.LastRequest = other.Who, other.Listener, other.LastRequest
	}
	// Some clients name their software on only one of their connections.
	if other.Software != "" && (newer || c.Software == "") {
		c.Software, c.SoftwareVersion = other.Software, other.SoftwareVersion
	}
	c.Connections += other.Connections
	c.Requests += other.Requests
	c.Errors = append([]Error{}, c.Errors...)
	for _, e := range slices.Backward(other.Errors) {
		c.Errors = withError(c.Errors, e)
	}
}

// withError adds to a list of errors in place.
func withError(errs []Error, e Error) []Error {
	if i := slices.IndexFunc(errs, func(old Error) bool { return old.API == e.API && old.Error == e.Error }); i >= 0 {
		if e.Count += errs[i].Count; errs[i].Time.After(e.Time) {
			e.Time = errs[i].Time
		}
		errs = slices.Delete(errs, i, i+1)
	}
	at := 0
	for at < len(errs) && errs[at].Time.After(e.Time) {
		at++
	}
	errs = slices.Insert(errs, at, e)
	return errs[:min(len(errs), maxErrors)]
}

// Clients returns the clients that are connected or have lately left, in no order. Brokers are not among them.
func (m *Meter) Clients() []Client {
	all := map[Who]Client{}
	m.mu.Lock()
	m.departed.forget(time.Now())
	for who, e := range m.departed.byName {
		all[who] = e.Value.(*departure).Client
	}
	open := slices.Collect(maps.Keys(m.open))
	m.mu.Unlock()
	for _, c := range open {
		if one, heard := c.client(); heard && !c.peer.Load() {
			sum := all[one.Who]
			sum.Add(one)
			all[one.Who] = sum
		}
	}
	return slices.Collect(maps.Values(all))
}

// departures remembers closed connections. Its zero value is empty.
type departures struct {
	byName map[Who]*list.Element
	order  list.List // of *departure, oldest first
}

type departure struct {
	Client
	at time.Time
}

func (d *departures) add(c Client, now time.Time) {
	if d.byName == nil {
		d.byName = map[Who]*list.Element{}
	}
	d.forget(now)
	e := d.byName[c.Who]
	if e == nil {
		e = d.order.PushBack(&departure{})
		d.byName[c.Who] = e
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
		if d.order.Len() <= maxDeparted && now.Sub(oldest.at) <= keepDeparted {
			return
		}
		delete(d.byName, oldest.Who)
		d.order.Remove(e)
	}
}

// shorten returns valid UTF-8 of a bounded length, which does not keep a long text alive.
func shorten(text string, most int) string {
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return strings.ToValidUTF8(text, "?")
}

// hostName takes the port off an address on a network that has only names.
func hostName(addr string) string {
	if host, _, err := net.SplitHostPort(addr); err == nil {
		return host
	}
	return addr
}
