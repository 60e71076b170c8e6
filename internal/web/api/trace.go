package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/internal/observe/trace"
)

func traceParameters() []string { return []string{"client_id", "api", "topic", "internal", "errors"} }

// beginTrace starts the trace that a request's query describes.
func (h *Handler) beginTrace(w http.ResponseWriter, r *http.Request) (*trace.Trace, error) {
	query := r.URL.Query()
	internal, badInternal := queryFlag(r, "internal")
	onlyErrors, badErrors := queryFlag(r, "errors")
	if err := cmp.Or(badInternal, badErrors); err != nil {
		return nil, err
	}
	// net/http notices that a caller has hung up only once the body has been read.
	if _, err := decode[struct{}](w, r); err != nil {
		return nil, err
	}
	return h.process.Trace(trace.Filter{
		ClientID: query.Get("client_id"), API: query.Get("api"), Topic: query.Get("topic"), Internal: internal, Errors: onlyErrors,
	})
}

// trace streams events as JSON Lines until the caller hangs up or needs a token that it lacks, or the server closes.
func (h *Handler) trace(w http.ResponseWriter, r *http.Request) error {
	trace, err := h.beginTrace(w, r)
	if err != nil {
		return err
	}
	defer trace.Close()
	// A slow reader keeps its stream, and loses events instead.
	stream := http.NewResponseController(w)
	if err := stream.SetWriteDeadline(time.Time{}); err != nil {
		return err
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(h.ctx, cancel)()
	watching.Go(func() {
		h.guard.AwaitRefusal(r.WithContext(ctx))
		cancel()
	})

	// The first flush sends the headers alone, which tell the caller that the trace has begun.
	w.Header().Set("Content-Type", "application/jsonl")
	for lines := json.NewEncoder(w); stream.Flush() == nil; {
		event, err := trace.Next(ctx)
		if err != nil || h.guard.CheckKnown(r) != nil || lines.Encode(event) != nil {
			break
		}
	}
	return nil
}
