package serveflags

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// usualDir is where Confluent's image keeps its data. The images declare their volume at /var, so something
// is mounted at or above this directory whether or not the user has asked for it.
const usualDir = "/var/lib/kafka/data"

// A mount is a file system that is mounted in the container.
type mount struct {
	readOnly bool
	// temporary says that it ends with the container: it is in memory, or a volume that has no name.
	temporary bool
}

// parseMounts reads /proc/self/mountinfo, and returns the uppermost mount at each path.
func parseMounts(mountinfo string) map[string]mount {
	const rootField, pointField, optionsField = 3, 4, 5
	nameless := regexp.MustCompile(`/[0-9a-f]{64}(/_data)?$`)
	mounts := map[string]mount{}
	for line := range strings.Lines(mountinfo) {
		own, kind, _ := strings.Cut(line, " - ")
		if fields := strings.Fields(own); len(fields) > optionsField {
			// A directory of a tmpfs is a volume of an engine that keeps its volumes there, and outlasts the container.
			inMemory := strings.HasPrefix(kind, "tmpfs ") && fields[rootField] == "/"
			mounts[fields[pointField]] = mount{
				readOnly:  strings.HasPrefix(fields[optionsField], "ro"),
				temporary: inMemory || nameless.MatchString(fields[rootField]),
			}
		}
	}
	return mounts
}

// A container is what the choice of its data directory depends on.
type container struct {
	mounts map[string]mount
	// zooKeeper says that the variables name one, as those of wurstmeister's image always did.
	zooKeeper bool
	// holdsData reports whether kserve has kept data in a directory.
	holdsData func(dir string) bool
}

// A dataPlace is where an image keeps its data by default, and the paths at which a volume would hold that.
type dataPlace struct {
	dir    string
	points []string
}

const wurstmeisterDir = "/kafka/data"

func otherImagesPlaces() []dataPlace {
	places := []dataPlace{{"/bitnami/kafka/data", []string{"/bitnami/kafka/data", "/bitnami/kafka", "/bitnami"}}}
	for _, dir := range []string{"/tmp/kafka-logs", "/tmp/kraft-combined-logs", "/tmp/kraft-broker-logs", "/tmp/kraft-controller-logs"} {
		places = append(places, dataPlace{dir, []string{dir}})
	}
	return append(places, dataPlace{wurstmeisterDir, []string{"/kafka"}})
}

// mountAt returns the mount at the first of the paths that has one.
func (c container) mountAt(points ...string) (mount, bool) {
	for _, point := range points {
		if m, ok := c.mounts[point]; ok {
			return m, true
		}
	}
	return mount{}, false
}

// dataDir returns where the data is kept if no setting says so. Data that is there already decides. For a
// new node, it is where the user's volume is: a compose file has that where its former image wrote.
func (c container) dataDir() (string, error) {
	usual, usualMounted := c.mountAt(usualDir, "/var/lib/kafka", "/var/lib", "/var")
	usualLasts := usualMounted && !usual.temporary
	reachable := []string{usualDir}
	var lasting, temporary []string
	for _, place := range otherImagesPlaces() {
		m, mounted := c.mountAt(place.points...)
		if mounted {
			reachable = append(reachable, place.dir)
		}
		switch {
		case !mounted || m.readOnly:
		case place.dir == wurstmeisterDir && (!c.zooKeeper || usualLasts): // A mount at /kafka may hold anything.
		case !m.temporary:
			lasting = append(lasting, place.dir)
		case !usualLasts:
			temporary = append(temporary, place.dir)
		}
	}
	used := slices.DeleteFunc(reachable, func(dir string) bool { return !c.holdsData(dir) })
	if len(used) > 1 {
		return "", fmt.Errorf("there is data in both %s and %s: name the one to use with KAFKA_LOG_DIRS or --data-dir, "+
			"or take the other's volume away", used[0], used[1])
	}
	if len(used) == 1 {
		return used[0], nil
	}
	return slices.Concat(lasting, temporary, []string{usualDir})[0], nil
}
