package metadata

import (
	"net"
	"strconv"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/wire"
)

// BrokerState is where a registered broker stands with the controller.
type BrokerState int8

// The values are stored.
const (
	// Starting brokers have registered and are opening their logs.
	Starting BrokerState = 0
	// Active brokers are the only ones that clients are told of, and the only ones that may be
	// elected or join an ISR.
	Active BrokerState = 1
	// Fenced brokers have fallen silent. A heartbeat makes them active again.
	Fenced BrokerState = 2
	// Stopped brokers have asked to leave. Only a new registration brings them back.
	Stopped BrokerState = 3
)

func (s BrokerState) String() string {
	return [...]string{"starting", "active", "fenced", "stopped"}[s&3]
}

// Broker is one registration of a broker, and the record that stores it.
type Broker struct {
	ID    ids.Node
	Epoch BrokerEpoch
	State BrokerState
	// Incarnation is a random id for each start of the broker. It lets a broker recognize its own registration.
	Incarnation UUID
	// Directory is the id of its data directory. A new one means that the disk was replaced.
	Directory UUID
	Rack      string
	Endpoints []Endpoint
	// PeerListener names the endpoint at which other nodes reach it.
	PeerListener string
	// Support is what its release understands. A controller of format 1 leaves it out.
	Support Support
	// Disk is the condition of its disk. It is vfs.Writable below [Format2].
	Disk vfs.Condition
	// Memory is what its memory limit leaves for budgets and state, in bytes, or 0 without a limit.
	Memory int64
}

// Endpoint is a listener's advertised address.
type Endpoint struct {
	Listener string
	Host     string
	Port     int32
	// Automatic says that nobody chose Host, so that a client may be given another.
	Automatic bool
	// OutsideHost and OutsidePort have been set at run time, or are zero. They are for clients only.
	OutsideHost string
	OutsidePort int32
}

// Live reports whether the broker holds a session. It is false for nil, a broker not registered.
func (b *Broker) Live() bool { return b != nil && (b.State == Starting || b.State == Active) }

// IsActive reports whether the broker is registered and [Active].
func (b *Broker) IsActive() bool { return b != nil && b.State == Active }

// Endpoint returns the broker's address on the named listener.
func (b *Broker) Endpoint(listener string) (Endpoint, bool) {
	for _, e := range b.Endpoints {
		if e.Listener == listener {
			return e, true
		}
	}
	return Endpoint{}, false
}

// PeerAddr returns the address that other nodes dial.
func (b *Broker) PeerAddr() string {
	e, _ := b.Endpoint(b.PeerListener)
	return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port)))
}

// Fields implements [wire.Struct].
func (b *Broker) Fields(c *wire.Codec) {
	wire.Int(c, &b.ID)
	wire.Int(c, &b.Epoch)
	wire.Int(c, &b.State)
	wire.UUID(c, &b.Incarnation)
	wire.UUID(c, &b.Directory)
	c.String(&b.Rack)
	wire.Structs(c, &b.Endpoints)
	c.String(&b.PeerListener)
	c.Nested(&b.Support)
	wire.Int(c, &b.Disk)
	wire.Int(c, &b.Memory)
}

// Fields implements [wire.Struct].
func (e *Endpoint) Fields(c *wire.Codec) {
	c.String(&e.Listener)
	c.String(&e.Host)
	wire.Int(c, &e.Port)
	c.Bool(&e.Automatic)
	c.String(&e.OutsideHost)
	wire.Int(c, &e.OutsidePort)
}

// Disk returns the last reported condition of a broker's disk. It is Writable for a broker that is not registered.
func (im *Image) Disk(id ids.Node) vfs.Condition {
	if b := im.Broker(id); b != nil {
		return b.Disk
	}
	return vfs.Writable
}

// CanWrite reports whether the broker is active, and its disk takes writes.
func (b *Broker) CanWrite() bool { return b.IsActive() && b.Disk == vfs.Writable }
