package api

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/internal/observe/trace"
	"github.com/kserve-broker/kserve/internal/web"
)

// traceLease is how long a polled trace outlives its last poll. A tab in the background polls about once a second.
const traceLease = 15 * time.Second

// PolledTrace names a trace that its reader polls. Browsers need this kind: they open only six connections to a
// server, for all their tabs together, so six streams would leave none for any other request.
type PolledTrace struct {
	// ID is random, so that it means nothing to the process that has this address after a restart.
	ID string `json:"id"`
}

// polledTraces holds the traces between polls. Package trace limits their number, and the events that each keeps.
type polledTraces struct {
	mu   sync.Mutex
	byID map[string]leasedTrace
}

type leasedTrace struct {
	trace  *trace.Trace
	expiry *time.Timer
}

func (p *polledTraces) add(trace *trace.Trace) (id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byID == nil {
		p.byID = make(map[string]leasedTrace)
	}
	id = rand.Text()
	p.byID[id] = leasedTrace{trace, time.AfterFunc(traceLease, func() { p.end(id) })}
	return id
}

// renew starts a trace's lease again. It returns nil if the trace has ended.
func (p *polledTraces) renew(id string) *trace.Trace {
	p.mu.Lock()
	defer p.mu.Unlock()
	leased, ok := p.byID[id]
	if ok {
		leased.expiry.Reset(traceLease)
	}
	return leased.trace
}

func (p *polledTraces) end(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if leased, ok := p.byID[id]; ok {
		leased.end()
		delete(p.byID, id)
	}
}

func (p *polledTraces) endAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, leased := range p.byID {
		leased.end()
	}
	clear(p.byID)
}

func (l leasedTrace) end() {
	l.expiry.Stop()
	l.trace.Close()
}

func (h *Handler) beginPolledTrace(w http.ResponseWriter, r *http.Request) error {
	trace, err := h.beginTrace(w, r)
	if err != nil {
		return err
	}
	reply(w, http.StatusCreated, PolledTrace{h.traces.add(trace)})
	return nil
}

// pollTrace answers at once, with the events since the last poll as JSON Lines.
func (h *Handler) pollTrace(w http.ResponseWriter, r *http.Request) error {
	trace := h.traces.renew(r.PathValue("id"))
	if trace == nil {
		return web.Errorf(http.StatusNotFound,
			"the trace has ended, as kserve has restarted or nobody read it for %v: begin another", traceLease)
	}
	w.Header().Set("Content-Type", "application/jsonl")
	lines := json.NewEncoder(w)
	for _, event := range trace.Queued() {
		_ = lines.Encode(event) // A write fails only if the caller has gone.
	}
	return nil
}

func (h *Handler) endPolledTrace(w http.ResponseWriter, r *http.Request) error {
	h.traces.end(r.PathValue("id"))
	return noContent(w, nil)
}
