package api

import (
	"context"
	"net/http"

	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/relay"
)

// cluster is what the routes that change something work on.
func (h *Handler) cluster() admin.Cluster { return relay.Admin(h.process.Inspect()) }

func (h *Handler) showCluster(w http.ResponseWriter, r *http.Request) error {
	reply(w, http.StatusOK, h.process.Inspect().Overview(r.Context()))
	return nil
}

func (h *Handler) listBrokers(w http.ResponseWriter, r *http.Request) error {
	page, err := pageOf(r)
	if err == nil {
		reply(w, http.StatusOK, h.process.Inspect().Brokers(r.Context(), page))
	}
	return err
}

func (h *Handler) listTopics(w http.ResponseWriter, r *http.Request) error {
	filter := inspect.TopicFilter{Search: r.URL.Query().Get("search")}
	page, err := pageOf(r)
	if err == nil {
		filter.Internal, err = queryFlag(r, "internal")
	}
	if err == nil {
		filter.Unhealthy, err = queryFlag(r, "unhealthy")
	}
	if err == nil {
		reply(w, http.StatusOK, h.process.Inspect().Topics(r.Context(), filter, page))
	}
	return err
}

func (h *Handler) createTopic(w http.ResponseWriter, r *http.Request) error {
	want, err := decode[admin.NewTopic](w, r)
	if err != nil {
		return err
	}
	return h.change(w, func(ctx context.Context) error {
		if err := admin.CreateTopic(ctx, h.cluster(), want); err != nil {
			return err
		}
		topic, err := h.process.Inspect().Topic(ctx, want.Name)
		if err == nil {
			w.Header().Set("Location", "/api/v1/topics/"+topic.Name)
			reply(w, http.StatusCreated, topic)
		}
		return err
	})
}

func (h *Handler) showTopic(w http.ResponseWriter, r *http.Request) error {
	topic, err := h.process.Inspect().Topic(r.Context(), r.PathValue("topic"))
	return replyUnless(w, topic, err)
}

func (h *Handler) deleteTopic(w http.ResponseWriter, r *http.Request) error {
	return h.changeWithoutBody(w, r, func(ctx context.Context) error { return admin.DeleteTopic(ctx, h.cluster(), r.PathValue("topic")) })
}

func (h *Handler) listPartitions(w http.ResponseWriter, r *http.Request) error {
	page, err := pageOf(r)
	if err != nil {
		return err
	}
	partitions, err := h.process.Inspect().Partitions(r.Context(), r.PathValue("topic"), page)
	return replyUnless(w, partitions, err)
}

func (h *Handler) addPartitions(w http.ResponseWriter, r *http.Request) error {
	want, err := decode[admin.PartitionCount](w, r)
	if err != nil {
		return err
	}
	return h.change(w, func(ctx context.Context) error {
		if err := admin.AddPartitions(ctx, h.cluster(), r.PathValue("topic"), want); err != nil {
			return err
		}
		topic, err := h.process.Inspect().Topic(ctx, r.PathValue("topic"))
		return replyUnless(w, topic, err)
	})
}

func (h *Handler) listConfigs(w http.ResponseWriter, r *http.Request) error {
	configs, err := h.process.Inspect().Configs(r.Context(), r.PathValue("topic"))
	return replyUnless(w, configs, err)
}

func (h *Handler) configure(w http.ResponseWriter, r *http.Request) error {
	change, err := decode[admin.ConfigChange](w, r)
	if err != nil {
		return err
	}
	return noContent(w, h.change(w, func(ctx context.Context) error {
		return admin.ConfigureTopic(ctx, h.cluster(), r.PathValue("topic"), change)
	}))
}
