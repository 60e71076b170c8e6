package serveflags

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

// containerVariable is set in the images. It moves the defaults that suit a laptop to those that
// suit a container, where loopback reaches nobody.
const containerVariable = "KSERVE_CONTAINER"

const containerHTTPAddr = ":9080"

// InContainer reports whether the environment is that of one of kserve's images.
func InContainer(environ []string) bool {
	return slices.ContainsFunc(environ, func(pair string) bool {
		value, found := strings.CutPrefix(pair, containerVariable+"=")
		on, _ := strconv.ParseBool(strings.TrimSpace(value))
		return found && on
	})
}

// containerDefaults returns the settings that differ in a container. Every other source overrides them.
func containerDefaults(environ []string) []source.Value {
	if !InContainer(environ) {
		return nil
	}
	return []source.Value{{Name: "listeners", Text: ":9092", Origin: "the default in a container"}}
}

func namesDataDir(v source.Value) bool { return v.Name == "log.dirs" || v.Name == "log.dir" }

// placeData chooses the data directory of a node in this container, to which the user has given none.
func placeData(node *config.Node, environ []string) (warnings []string, err error) {
	mountinfo, _ := os.ReadFile("/proc/self/mountinfo") // If the file cannot be read, no volume is known.
	c := container{
		mounts: parseMounts(string(mountinfo)),
		zooKeeper: slices.ContainsFunc(environ, func(pair string) bool {
			value, found := strings.CutPrefix(pair, "KAFKA_ZOOKEEPER_CONNECT=")
			return found && value != ""
		}),
		holdsData: func(dir string) bool { return datadir.HoldsData(vfs.OS(), dir) },
	}
	node.DataDir, err = c.dataDir()
	if err != nil {
		return nil, err
	}
	c.holdsData = func(string) bool { return false }
	if unused, err := c.dataDir(); err == nil && unused != node.DataDir {
		warnings = append(warnings, fmt.Sprintf("the data stays in %s, where it was found, and %s stays empty: "+
			"to use that instead, stop the container and move the data there", node.DataDir, unused))
	}
	return warnings, nil
}

// UsualDataDir returns the data directory of a kserve that was started here without flags.
func UsualDataDir() (string, error) {
	node, _, err := new(Flags).Settings(os.Environ())
	if node == nil {
		return "", err
	}
	return node.DataDir, nil
}
