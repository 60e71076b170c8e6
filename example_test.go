package kserve_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kserve-broker/kserve"
)

func Example() {
	ctx := context.Background()
	c, err := kserve.Start(ctx, kserve.Seed(`
topics:
  - name: greetings
    records: [hello]
`))
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()

	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...), kgo.ConsumeTopics("greetings"))
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()
	for r := range client.PollFetches(ctx).RecordsAll() {
		fmt.Println(string(r.Value))
	}
	// Output: hello
}

func ExampleBroker_Kill() {
	c, err := kserve.Start(context.Background(), kserve.Brokers(3), kserve.Topic("orders", 1, 3))
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()

	first, _ := c.Leader("orders", 0)
	if err := first.Kill(); err != nil {
		log.Panic(err)
	}
	second, _ := c.Leader("orders", 0)
	p, _ := c.Partition("orders", 0)
	fmt.Println("a new leader:", second != first, "- in sync:", len(p.ISR))
	// Output: a new leader: true - in sync: 2
}

func ExampleCluster_Inject() {
	ctx := context.Background()
	c, err := kserve.Start(ctx, kserve.Topic("orders", 1, 1))
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()
	if _, err := c.Inject(kserve.Rule{API: "Produce", Topic: "orders", Error: "INVALID_RECORD", Times: 1}); err != nil {
		log.Panic(err)
	}

	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...), kgo.DefaultProduceTopic("orders"))
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()
	for range 2 {
		fmt.Printf("%.14v\n", client.ProduceSync(ctx, kgo.StringRecord("an order")).FirstErr())
	}
	// Output:
	// INVALID_RECORD
	// <nil>
}

func ExampleTLS() {
	ctx := context.Background()
	c, err := kserve.Start(ctx, kserve.TLS(), kserve.User("alice", "secret"))
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()

	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...), kgo.DialTLSConfig(c.TLSConfig()),
		kgo.SASL(scram.Auth{User: "alice", Pass: "secret"}.AsSha256Mechanism()))
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()
	fmt.Println(client.Ping(ctx))
	// Output: <nil>
}
