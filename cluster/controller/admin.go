package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/wire"
)

func (r *forwarded) decide(d *decision) (wire.Struct, error) {
	req := kmsg.RequestForKey(r.key)
	if req == nil {
		return nil, kerr.UnsupportedVersion
	}
	req.SetVersion(r.version)
	if req.ReadFrom(r.body) != nil {
		return nil, kerr.InvalidRequest
	}
	var resp kmsg.Response
	switch req := req.(type) {
	case *kmsg.CreateTopicsRequest:
		resp = d.createTopics(req)
	case *kmsg.CreatePartitionsRequest:
		resp = d.createPartitions(req)
	case *kmsg.DeleteTopicsRequest:
		resp = d.deleteTopics(req)
	default:
		return nil, kerr.UnsupportedVersion
	}
	resp.SetVersion(r.version)
	return &forwarded{r.key, r.version, resp.AppendTo(nil)}, nil
}

// rehearsal returns a decision whose records go nowhere, for a request that only validates.
func (d *decision) rehearsal() *decision {
	return &decision{Draft: d.Edit(), cfg: d.cfg, sessions: d.sessions, now: d.now}
}

// distinct returns the first item of each key, and which keys came more than once. Kafka answers
// a repeated key once, with an error.
func distinct[T any, K comparable](items []T, key func(T) K) (firsts []T, repeated map[K]bool) {
	repeated = make(map[K]bool, len(items))
	for _, item := range items {
		k := key(item)
		if _, repeated[k] = repeated[k]; !repeated[k] {
			firsts = append(firsts, item)
		}
	}
	return firsts, repeated
}
