// Command fetch puts the Python and Node.js clients into the cache, unless they are there, and
// prints where.
package main

import (
	"fmt"
	"log"

	"github.com/kserve-broker/kserve/compat_test/internal/script"
)

func main() {
	python, node, err := script.Install()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(python)
	fmt.Println(node)
}
