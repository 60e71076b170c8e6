package api

import (
	"cmp"
	"context"
	"math"
	"net/http"

	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/web"
)

func (h *Handler) listGroups(w http.ResponseWriter, r *http.Request) error {
	page, err := pageOf(r)
	if err == nil {
		reply(w, http.StatusOK, h.process.Inspect().Groups(r.Context(), r.URL.Query().Get("search"), page))
	}
	return err
}

func (h *Handler) showGroup(w http.ResponseWriter, r *http.Request) error {
	if !r.URL.Query().Has("name") {
		return groupNotNamed()
	}
	page, badPage := pageOf(r)
	skipped, badOffset := queryNumber(r, "member_offset", 0, 0, math.MaxInt32)
	if err := cmp.Or(badPage, badOffset); err != nil {
		return err
	}
	view := inspect.GroupView{
		Name: r.URL.Query().Get("name"), Partitions: page, Members: inspect.Page{Offset: int(skipped), Limit: page.Limit},
	}
	group, err := h.process.Inspect().Group(r.Context(), view)
	return replyUnless(w, group, err)
}

func (h *Handler) resetGroup(w http.ResponseWriter, r *http.Request) error {
	reset, err := decode[admin.OffsetReset](w, r)
	if err != nil {
		return err
	}
	return h.change(w, func(ctx context.Context) error {
		outcome, err := admin.ResetGroup(ctx, h.cluster(), h.process.Inspect().FindGroup, reset)
		return replyUnless(w, outcome, err)
	})
}

func (h *Handler) deleteGroup(w http.ResponseWriter, r *http.Request) error {
	return h.changeWithoutBody(w, r, func(ctx context.Context) error {
		if !r.URL.Query().Has("name") {
			return groupNotNamed()
		}
		return admin.DeleteGroup(ctx, h.cluster(), h.process.Inspect().FindGroup, r.URL.Query().Get("name"))
	})
}

func groupNotNamed() error {
	return web.Errorf(http.StatusBadRequest, "the group is not named: add ?name=GROUP")
}
