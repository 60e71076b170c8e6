// Genmanual writes the manual of settings to the file that its argument names. Run it with
// go generate ./config.
package main

import (
	"log"
	"os"

	"github.com/kserve-broker/kserve/config"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: genmanual FILE")
	}
	if err := os.WriteFile(os.Args[1], []byte(config.Manual()), 0o644); err != nil {
		log.Fatal(err)
	}
}
