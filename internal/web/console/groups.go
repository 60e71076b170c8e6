package console

import (
	"context"
	"math"
	"net/http"

	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
)

// groupRoutes keeps a group's name out of the path, where one such as ".." would not survive.
func (s *Server) groupRoutes() []route {
	return []route{
		{http.MethodGet, "/api/v1/groups", paged("search"), s.listGroups},
		{http.MethodGet, "/api/v1/group", paged("name", "member_offset"), s.showGroup},
		{http.MethodPost, "/api/v1/group/reset", nil, s.resetGroup},
	}
}

func (s *Server) listGroups(w http.ResponseWriter, r *http.Request) error {
	page, err := pageOf(r)
	if err == nil {
		reply(w, http.StatusOK, s.process.Inspect().Groups(r.Context(), r.URL.Query().Get("search"), page))
	}
	return err
}

func (s *Server) showGroup(w http.ResponseWriter, r *http.Request) error {
	if !r.URL.Query().Has("name") {
		return refuse(http.StatusBadRequest, "the group is not named: add ?name=GROUP")
	}
	page, err := pageOf(r)
	if err != nil {
		return err
	}
	skipped, err := queryNumber(r, "member_offset", 0, 0, math.MaxInt32)
	if err != nil {
		return err
	}
	view := inspect.GroupView{Name: r.URL.Query().Get("name"), Partitions: page, Members: inspect.Page{Offset: int(skipped), Limit: page.Limit}}
	group, err := s.process.Inspect().Group(r.Context(), view)
	return replyUnless(w, group, err)
}

func (s *Server) resetGroup(w http.ResponseWriter, r *http.Request) error {
	reset, err := decode[admin.OffsetReset](w, r)
	if err != nil {
		return err
	}
	return s.act(w, func(ctx context.Context) error {
		outcome, err := admin.ResetGroup(ctx, s.cluster(), s.process.Inspect().FindGroup, reset)
		return replyUnless(w, outcome, err)
	})
}
