package inspect_test

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/sim"
)

func TestAGroupShowsItsLagAndIsResetOnceEmpty(t *testing.T) {
	for protocol, opt := range map[string]kgo.Opt{
		"classic":  kgo.WithContext(context.Background()),
		"consumer": kgo.WithContext(context.WithValue(context.Background(), "opt_in_kafka_next_gen_balancer_beta", true)), //nolint:staticcheck // the client's own key
	} {
		sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(t *testing.T, s *sim.Server) {
			const group, reset = "group?name=a%2Fb", `POST group/reset {"name":"a/b",`
			s.Want(`POST topics/t/records {"value":"a","count":6}`, 201, "")
			time.Sleep(time.Minute)
			second := time.Now().Format(time.RFC3339)
			s.Want(`POST topics/t/records {"value":"a","count":4}`, 201, "")
			client := s.Client(opt, kgo.ConsumerGroup("a/b"), kgo.ConsumeTopics("t"), kgo.ClientID("reader"), kgo.DisableAutoCommit())
			must.NoError(t, client.CommitRecords(t.Context(), client.PollRecords(t.Context(), 3).Records()...))
			s.Await("groups", `"name":"a/b"`, `"type":"`+protocol+`"`, `"member_count":1,"topic_count":1,"lag":7`)
			s.Await(group, `"client_id":"reader"`, `{"topic":"t","partitions":[0]}`, `"committed":3,"log_start":0,"high_watermark":10,"lag":7`)
			s.Want(reset+`"to":"latest"}`, 409, "stop its consumers")

			client.Close()
			for to, lag := range map[string]string{
				`"earliest"`: "10", `"latest"`: "0", `"offset","offset":8`: "2", `"offset","offset":99`: "0",
				`"time","time":"` + second + `"`: "4",
			} {
				s.Want(reset+`"to":`+to+"}", 200, `"partitions":1,"lag":`+lag+"}")
				s.Want("GET "+group, 200, `"high_watermark":10,"lag":`+lag+",")
			}
			s.Want(reset+`"to":"offset"}`, 400, "offset")
			s.Want(reset+`"to":"back"}`, 400, "earliest")
		})
	}
}
