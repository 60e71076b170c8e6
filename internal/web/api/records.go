package api

import (
	"context"
	"net/http"

	"github.com/kserve-broker/kserve/internal/web"
)

// maxRecordCalls bounds the calls that hold records in memory, or wait for some. Further ones are refused.
const maxRecordCalls = 32

// limited counts a call against maxRecordCalls, and ends it when the server closes.
func (h *Handler) limited(serve func(http.ResponseWriter, *http.Request) error) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		defer h.recordCalls.Add(-1)
		if h.recordCalls.Add(1) > maxRecordCalls {
			return web.Errorf(http.StatusConflict,
				"%d calls are reading or writing records, which is the limit: stop a live tail, or try again", maxRecordCalls)
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(h.ctx, cancel)()
		return serve(w, r.WithContext(ctx))
	}
}
