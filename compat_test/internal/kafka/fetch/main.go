// Command fetch puts Apache Kafka's and Hadoop's jars into the cache, unless they are there, and prints where.
package main

import (
	"fmt"
	"log"

	"github.com/kserve-broker/kserve/compat_test/internal/hadoop"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
)

func main() {
	for _, jars := range []func() (string, error){kafka.Jars, kafka.OldClientJars, kafka.TestcontainersJars, hadoop.Jars} {
		dir, err := jars()
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(dir)
	}
}
