package api

import (
	"net/http"
	"strconv"
	"time"

	"github.com/kserve-broker/kserve/coordinator/txn"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/relay"
	"github.com/kserve-broker/kserve/internal/web"
)

func (h *Handler) export(w http.ResponseWriter, r *http.Request) (err error) {
	query := r.URL.Query()
	since := inspect.Point{Term: query.Get("term")}
	if len(query) > 0 {
		since.Index, err = strconv.ParseUint(query.Get("index"), 10, 64)
		if _, valid := since.Mark(); err != nil || !valid {
			return web.Errorf(http.StatusBadRequest, "term and index go together: give both as the history of an earlier export has them")
		}
	}
	export, err := h.process.Inspect().Export(r.Context(), since)
	return replyUnless(w, export, err)
}

func (h *Handler) holdCommits(w http.ResponseWriter, r *http.Request) error {
	body, err := decode[inspect.CommitHold](w, r)
	if err != nil {
		return err
	}
	if body.Ms < 0 || body.Ms > txn.MaxHold.Milliseconds() {
		return web.Errorf(http.StatusBadRequest, "ms must be between 0 and %d", txn.MaxHold.Milliseconds())
	}
	return noContent(w, relay.Cluster{Cluster: h.process.Inspect()}.HoldCommits(r.Context(), time.Duration(body.Ms)*time.Millisecond))
}
