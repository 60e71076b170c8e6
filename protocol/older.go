package protocol

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/config/release"
)

// CommandClientID is the client id of kserve's own commands.
const CommandClientID = "kserve-cli"

// ActAs has clients see the API versions of an older release, which include some that 4.4 has dropped. The handlers must serve
// those too. Brokers, kserve's own commands and [Mux.Ask] still get the table's versions. Call it after the last [Route].
func (m *Mux) ActAs(r release.Release) {
	if r == release.Newest {
		return
	}
	m.release = r
	apis := r.APIs()
	for _, route := range m.routes {
		if route == nil {
			continue
		}
		if versions, has := apis[route.key]; has {
			route.older = &versions
		}
	}
}

// seesOlder reports whether the caller is a client of a broker that acts as an older release.
func (m *Mux) seesOlder(c *Call, key kmsg.Key) bool {
	return m.release != release.Newest && c.conn != nil && c.ClientID != CommandClientID && !c.FromPeer(key)
}

// oldest returns the oldest version that anybody may send.
func (r *route) oldest() int16 {
	if r.older != nil {
		return min(r.older.Min, r.MinVersion)
	}
	return r.MinVersion
}

// advertisedAsOlder returns the entry of an API that the older release has, for an ApiVersions response.
func (r *route) advertisedAsOlder() kmsg.ApiVersionsResponseApiKey {
	api := API{MinVersion: r.older.Min, MaxVersion: r.older.Max, AdvertiseVersionZero: r.AdvertiseVersionZero}
	return api.advertised(r.key)
}

// checkOlder returns why an older release would close the connection on a request, or nil.
func (p preamble) checkOlder(r release.Release) error {
	const remedy = "start kserve with another --kafka-version"
	switch {
	case p.older == nil:
		return badRequestError(fmt.Sprintf("Kafka %v, which this broker acts as, has no %s: do without it, or %s", r, p.key.Name(), remedy))
	case p.version < p.older.Min || p.version > p.older.Max:
		return badRequestError(fmt.Sprintf("Kafka %v, which this broker acts as, serves %s in versions %d to %d, not %d: "+
			"let the client negotiate versions, or %s", r, p.key.Name(), p.older.Min, p.older.Max, p.version, remedy))
	}
	return nil
}
