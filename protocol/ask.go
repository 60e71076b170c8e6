package protocol

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Ask has a handler answer a request that came over no connection. This is the one place that says whom
// such a request comes from: the node itself, which has every right. It therefore passes all ACLs, and no
// quota, fault rule or trace sees it.
//
// A request of version 0 is given the newest. The response is nil if a client would get none. The response
// to a Fetch holds copies of its records.
func (m *Mux) Ask(ctx context.Context, listener string, req kmsg.Request) (kmsg.Response, error) {
	key := kmsg.Key(req.Key())
	r := m.route(key)
	if r == nil {
		return nil, fmt.Errorf("API key %d (%s) is not served", key, key.Name())
	}
	if req.GetVersion() == 0 {
		req.SetVersion(r.MaxVersion)
	}
	if v := req.GetVersion(); v < r.MinVersion || v > r.MaxVersion {
		return nil, fmt.Errorf("%s is served in versions %d to %d, not %d", key.Name(), r.MinVersion, r.MaxVersion, v)
	}
	reply := r.handle(ctx, &Call{
		ClientID: "kserve", Listener: listener, Local: within{}, Remote: within{},
		Identity: Identity{Principal: Anonymous, Node: true, MayReplicate: true},
	}, req)
	defer ReleaseRegions(reply.Records)
	dropped := reply.Await != nil && !reply.Await(ctx)
	if reply.Body == nil {
		if dropped || reply.Close {
			return nil, fmt.Errorf("the broker gave no answer to a %s request", key.Name())
		}
		return nil, ctx.Err()
	}
	reply.Body.SetVersion(req.GetVersion())
	if err := copyRecords(reply.Body, reply.Records); err != nil {
		return nil, err
	}
	return reply.Body, ctx.Err()
}

func copyRecords(body kmsg.Response, records []Region) error {
	for i, field := range recordFields(body) {
		if i >= len(records) || records[i] == nil {
			continue
		}
		*field = make([]byte, records[i].Len())
		if _, err := records[i].ReadAt(*field, 0); err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("cannot read the records of a Fetch response: %w", err)
		}
	}
	return nil
}

// recordFields returns the field for each partition's records in a response, in order.
func recordFields(body kmsg.Response) (fields []*[]byte) {
	switch body := body.(type) {
	case *kmsg.FetchResponse:
		for _, t := range body.Topics {
			for i := range t.Partitions {
				fields = append(fields, &t.Partitions[i].RecordBatches)
			}
		}
	case *kmsg.ShareFetchResponse:
		for _, t := range body.Topics {
			for i := range t.Partitions {
				fields = append(fields, &t.Partitions[i].Records)
			}
		}
	}
	return fields
}

// within is the address of both ends of a call that came over no connection.
type within struct{}

func (within) Network() string { return "memory" }
func (within) String() string  { return "within" }
