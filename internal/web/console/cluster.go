package console

import (
	"context"
	"net/http"

	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/relay"
)

func (s *Server) clusterRoutes() []route {
	return []route{
		{http.MethodGet, "/api/v1/cluster", nil, s.showCluster},
		{http.MethodGet, "/api/v1/identity", nil, s.identify},
		{http.MethodGet, "/api/v1/brokers", paged(), s.listBrokers},
		{http.MethodGet, "/api/v1/topics", paged("search", "internal", "unhealthy"), s.listTopics},
		{http.MethodPost, "/api/v1/topics", nil, s.createTopic},
		{http.MethodGet, "/api/v1/topics/{topic}", nil, s.showTopic},
		{http.MethodDelete, "/api/v1/topics/{topic}", nil, s.deleteTopic},
		{http.MethodGet, "/api/v1/topics/{topic}/partitions", paged(), s.listPartitions},
		{http.MethodPost, "/api/v1/topics/{topic}/partitions", nil, s.addPartitions},
		{http.MethodGet, "/api/v1/topics/{topic}/configs", nil, s.listConfigs},
		{http.MethodPatch, "/api/v1/topics/{topic}/configs", nil, s.configure},
	}
}

// cluster is what the routes that change something work on.
func (s *Server) cluster() admin.Cluster { return relay.Admin(s.process.Inspect()) }

// replyUnless answers 200 with a body, unless there is an error to return.
func replyUnless[Body any](w http.ResponseWriter, body Body, err error) error {
	if err == nil {
		reply(w, http.StatusOK, body)
	}
	return err
}

func (s *Server) showCluster(w http.ResponseWriter, r *http.Request) error {
	reply(w, http.StatusOK, s.process.Inspect().Overview(r.Context()))
	return nil
}

func (s *Server) listBrokers(w http.ResponseWriter, r *http.Request) error {
	page, err := pageOf(r)
	if err == nil {
		reply(w, http.StatusOK, s.process.Inspect().Brokers(r.Context(), page))
	}
	return err
}

func (s *Server) listTopics(w http.ResponseWriter, r *http.Request) error {
	filter := inspect.TopicFilter{Search: r.URL.Query().Get("search")}
	page, err := pageOf(r)
	if err == nil {
		filter.Internal, err = queryFlag(r, "internal")
	}
	if err == nil {
		filter.Unhealthy, err = queryFlag(r, "unhealthy")
	}
	if err == nil {
		reply(w, http.StatusOK, s.process.Inspect().Topics(r.Context(), filter, page))
	}
	return err
}

func (s *Server) createTopic(w http.ResponseWriter, r *http.Request) error {
	want, err := decode[admin.NewTopic](w, r)
	if err != nil {
		return err
	}
	return s.act(w, func(ctx context.Context) error {
		if err := admin.CreateTopic(ctx, s.cluster(), want); err != nil {
			return err
		}
		topic, err := s.process.Inspect().Topic(ctx, want.Name)
		if err == nil {
			w.Header().Set("Location", "/api/v1/topics/"+topic.Name)
			reply(w, http.StatusCreated, topic)
		}
		return err
	})
}

func (s *Server) showTopic(w http.ResponseWriter, r *http.Request) error {
	topic, err := s.process.Inspect().Topic(r.Context(), r.PathValue("topic"))
	return replyUnless(w, topic, err)
}

func (s *Server) deleteTopic(w http.ResponseWriter, r *http.Request) error {
	return s.perform(w, r, func(ctx context.Context) error { return admin.DeleteTopic(ctx, s.cluster(), r.PathValue("topic")) })
}

func (s *Server) listPartitions(w http.ResponseWriter, r *http.Request) error {
	page, err := pageOf(r)
	if err != nil {
		return err
	}
	partitions, err := s.process.Inspect().Partitions(r.Context(), r.PathValue("topic"), page)
	return replyUnless(w, partitions, err)
}

func (s *Server) addPartitions(w http.ResponseWriter, r *http.Request) error {
	want, err := decode[admin.PartitionCount](w, r)
	if err != nil {
		return err
	}
	return s.act(w, func(ctx context.Context) error {
		if err := admin.AddPartitions(ctx, s.cluster(), r.PathValue("topic"), want); err != nil {
			return err
		}
		topic, err := s.process.Inspect().Topic(ctx, r.PathValue("topic"))
		return replyUnless(w, topic, err)
	})
}

func (s *Server) listConfigs(w http.ResponseWriter, r *http.Request) error {
	configs, err := s.process.Inspect().Configs(r.Context(), r.PathValue("topic"))
	return replyUnless(w, configs, err)
}

func (s *Server) configure(w http.ResponseWriter, r *http.Request) error {
	change, err := decode[admin.ConfigChange](w, r)
	if err != nil {
		return err
	}
	return noContent(w, s.act(w, func(ctx context.Context) error {
		return admin.ConfigureTopic(ctx, s.cluster(), r.PathValue("topic"), change)
	}))
}
