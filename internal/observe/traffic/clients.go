package traffic

import (
	"net"
	"slices"
	"strings"
	"time"
)

// Longer texts are cut, and end in an ellipsis.
const (
	maxNameBytes     = 200
	maxSoftwareBytes = 64
	maxSubjectBytes  = 250 // Any topic's name fits.
	maxErrorBytes    = 400
)

// ClientKey is what the connections of one client have in common.
type ClientKey struct {
	ClientID  string `json:"client_id"`
	Host      string `json:"host"`
	Principal string `json:"principal"`
}

// Client sums up a client's connections, open and lately closed. Its JSON form is offered to users.
type Client struct {
	ClientKey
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

// Add merges the summary of other connections of the same client into c, which may be the zero Client.
func (c *Client) Add(other Client) {
	if c.Since.IsZero() || other.Since.Before(c.Since) {
		c.Since = other.Since
	}
	newer := !other.LastRequest.Before(c.LastRequest)
	if newer {
		c.ClientKey, c.Listener, c.LastRequest = other.ClientKey, other.Listener, other.LastRequest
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
