package main

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/internal/config"
)

// containerVariable is set in the images. It moves the defaults that suit a laptop to those that
// suit a container, where loopback reaches nobody.
const containerVariable = "KSERVE_CONTAINER"

const containerHTTPAddr = ":9080"

func inContainer(environ []string) bool {
	return slices.ContainsFunc(environ, func(pair string) bool {
		value, found := strings.CutPrefix(pair, containerVariable+"=")
		on, _ := strconv.ParseBool(strings.TrimSpace(value))
		return found && on
	})
}

// containerDefaults are weaker than every other source.
func containerDefaults(environ []string) []config.Value {
	if !inContainer(environ) {
		return nil
	}
	const origin = "the default in a container"
	mounts, _ := os.ReadFile("/proc/self/mountinfo") // without it, no volume is known
	dataDir := config.NewEnvironment(environ).ContainerDataDir(string(mounts))
	return []config.Value{{Name: "listeners", Text: ":9092", Origin: origin}, {Name: "log.dir", Text: dataDir, Origin: origin}}
}

// usualDataDir returns the data directory of a kserve that was started here without flags.
func usualDataDir() string {
	if node, _, _ := new(serveCommand).settings(os.Environ()); node != nil {
		return node.DataDir
	}
	return "kserve-data"
}
