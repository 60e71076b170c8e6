package leader_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	lettersToTopic = "errors.deadletterqueue.topic.name=dlq.t"
	copyRecords    = "errors.deadletterqueue.copy.record.enable=true"
	takeLetters    = "errors.deadletterqueue.group.enable=true"
)

// letters waits for a while, and returns each dead letter's value and the values of its headers.
func (q *queue) letters(broker ids.Node) (letters []string) {
	time.Sleep(5 * time.Second)
	batches, _ := q.Node(broker).Batches("dlq.t", 0)
	for _, b := range batches {
		_ = record.NewCodecs().Each(b, func(r record.Record) bool {
			words := []string{fmt.Sprintf("%.8q", r.Value)}
			for _, h := range r.Headers {
				words = append(words, fmt.Sprintf("%s=%s", strings.TrimPrefix(string(h.Key), "__dlq.errors."), h.Value))
			}
			letters = append(letters, strings.Join(words, " "))
			return true
		})
	}
	return letters
}

func rejection(value string, offset int) string {
	return fmt.Sprintf("%q topic=t partition=0 offset=%d group=g delivery.count=1 message=A consumer rejected the record.", value, offset)
}

func TestRecordsThatAreGivenUpBecomeDeadLetters(t *testing.T) {
	for name, at := range map[string]int32{"on the same broker": 1, "on another broker": 2} {
		t.Run(name, func(t *testing.T) {
			layout := layoutOf(2, "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer")
			layout.Secured = true
			sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
				q := newQueue(c, []int32{1})
				c.CreateTopic("dlq.t", []int32{at}, takeLetters, "max.message.bytes=1000")
				q.configure(lettersToTopic, copyRecords, "share.delivery.count.limit=2")
				c.Node(1).Produce("t", -1, "w", "x", strings.Repeat("y", 1000), "z")
				client, err := c.Node(1).Login(sim.Admin, sim.AdminPassword)
				if err != nil {
					t.Fatal(err)
				}
				a := newConsumer(t, client, q.topic, "a")
				a.want("w/1 x/1 yyyyyyyy/1 z/1")
				a.mustAcknowledge(0, reject, accept, reject, release)
				a.want("z/2")
				time.Sleep(30 * time.Second)
				sim.Equal(t, "the letters", q.letters(ids.Node(at)), fmt.Sprint([]string{
					rejection("w", 0), rejection("", 2),
					`"z" topic=t partition=0 offset=3 group=g delivery.count=2 message=The record reached the limit on deliveries.`,
				}))
			})
		})
	}
}

func TestADeadLetterOutlastsItsTopicsAbsenceAndItsLeader(t *testing.T) {
	sim.Run(t, layoutOf(4), func(t *testing.T, c *sim.Cluster) {
		q := newQueue(c, []int32{1, 2})
		q.coordinateOn(3)
		c.CreateTopic("dlq.t", []int32{4}, takeLetters)
		q.configure(lettersToTopic)
		c.Node(1).Produce("t", -1, "x")
		c.Node(4).Kill()
		a := q.consumer(1, "a")
		a.want("x/1")
		a.mustAcknowledge(0, reject)
		time.Sleep(2 * time.Minute)
		if !strings.Contains(c.History.String(), "dead letters cannot be written") {
			t.Error("nothing was logged")
		}
		c.Node(1).Kill()
		c.Node(2).AwaitState("t", 2, 2)
		c.Node(4).Start()
		b := q.consumer(2, "b")
		b.want("")
		sim.Equal(t, "the letters", q.letters(4), fmt.Sprint([]string{rejection("", 0)}))

		b.client.Close()
		time.Sleep(time.Second)
		q.consumer(2, "c").want("")
		sim.Equal(t, "the letters after the partition was loaded again", len(q.letters(4)), "1")
	})
}

func TestADeadLetterTopicMustBeFitForIt(t *testing.T) {
	for name, tc := range map[string]struct {
		broker, topic []string
		// warning is empty if the letter is written.
		warning string
	}{
		"it is created":     {broker: []string{"errors.deadletterqueue.auto.create.topics.enable=true"}},
		"it is missing":     {warning: "does not exist"},
		"it is not enabled": {topic: []string{}, warning: "takes no dead letters"},
		"it wants keys":     {topic: []string{takeLetters, "cleanup.policy=compact"}, warning: "refuses them"},
		"it has the wrong name": {
			broker: []string{"errors.deadletterqueue.topic.name.prefix=dead."}, topic: []string{takeLetters}, warning: "must start with",
		},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, layoutOf(1, tc.broker...), func(t *testing.T, c *sim.Cluster) {
				q := newQueue(c, []int32{1})
				if tc.topic != nil {
					c.CreateTopic("dlq.t", []int32{1}, tc.topic...)
				}
				q.configure(lettersToTopic)
				c.Node(1).Produce("t", -1, "x")
				a := q.consumer(1, "a")
				a.want("x/1")
				a.mustAcknowledge(0, reject)
				if letters := q.letters(1); (len(letters) == 1) != (tc.warning == "") || !strings.Contains(c.History.String(), tc.warning) {
					t.Errorf("the letters are %q, and the log should say %q", letters, tc.warning)
				}
				a.mustAcknowledge(0, accept) // It is ignored, because the start has passed the offset.
			})
		})
	}
}
