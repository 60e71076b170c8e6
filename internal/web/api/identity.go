package api

import (
	"fmt"
	"net"
	"net/http"
	"strconv"
)

// Identity lets a caller tell whether a broker's address leads to this process's cluster.
type Identity struct {
	// Runs has an id for each broker of the cluster that answers, which that broker also tells its clients.
	Runs []string `json:"runs"`
	// Bound has the addresses that this process's nodes listen on, or keep while they are down.
	Bound []string `json:"bound"`
	// Advertised has the addresses of all the cluster's brokers.
	Advertised []string `json:"advertised"`
	// Caller and Callee are the two ends of this call's connection. A caller that sees the same ends is
	// behind no proxy or mapped port, so that an address means the same to both.
	Caller string `json:"caller"`
	Callee string `json:"callee"`
}

func (h *Handler) identify(w http.ResponseWriter, r *http.Request) error {
	cluster := h.process.Inspect()
	identity := Identity{
		Runs: cluster.Runs(r.Context()), Bound: h.process.Bound(), Advertised: []string{},
		Caller: r.RemoteAddr, Callee: fmt.Sprint(r.Context().Value(http.LocalAddrContextKey)),
	}
	advertise := func(host string, port int32) {
		if port != 0 {
			identity.Advertised = append(identity.Advertised, net.JoinHostPort(host, strconv.Itoa(int(port))))
		}
	}
	for _, broker := range cluster.Metadata().Brokers() {
		for _, e := range broker.Endpoints {
			advertise(e.Host, e.Port)
			advertise(e.OutsideHost, e.OutsidePort)
		}
	}
	reply(w, http.StatusOK, identity)
	return nil
}
