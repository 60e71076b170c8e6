package limits

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// unlimited is below what cgroup v1 shows for no limit, with any page size.
const unlimited = 1 << 62

// cgroupLimit returns the lowest memory limit of the process's cgroup and of those above it, or 0 if there is none.
func cgroupLimit(root fs.FS) int64 {
	group, v1, found := memoryGroup(read(root, "proc/self/cgroup"))
	if !found {
		return 0
	}
	mount, below, found := mountOf(read(root, "proc/self/mountinfo"), group, v1)
	if !found {
		return 0
	}
	lowest := int64(unlimited)
	lower := func(text string) {
		if limit, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil && limit > 0 {
			lowest = min(lowest, limit)
		}
	}
	if v1 {
		// The kernel has done the walk, also through the groups that a container cannot see.
		_, rest, _ := strings.Cut(read(root, path.Join(mount, below, "memory.stat")), "hierarchical_memory_limit ")
		limit, _, _ := strings.Cut(rest, "\n")
		if limit == "" {
			limit = read(root, path.Join(mount, below, "memory.limit_in_bytes")) // gVisor has only this.
		}
		lower(limit)
		return lowest % unlimited
	}
	for ; ; below = path.Dir(below) {
		lower(read(root, path.Join(mount, below, "memory.max")))
		lower(read(root, path.Join(mount, below, "memory.high")))
		if below == "/" {
			return lowest % unlimited
		}
	}
}

// read returns a file's text. One that cannot be read sets no limit.
func read(root fs.FS, name string) string {
	data, _ := fs.ReadFile(root, strings.TrimPrefix(name, "/"))
	return string(data)
}

// memoryGroup finds the group that accounts for memory in /proc/self/cgroup. A host with both versions has it in v1 if that names it.
func memoryGroup(cgroups string) (group string, v1, found bool) {
	for line := range strings.Lines(cgroups) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		switch {
		case len(fields) < 3:
		case hasWord(fields[1], "memory"):
			return fields[2], true, true
		case fields[0] == "0":
			group, found = fields[2], true
		}
	}
	return group, false, found
}

// mountOf finds in /proc/self/mountinfo where the group's hierarchy is mounted, and the group's path from there.
// Of mounts that hide each other, the last is the one in sight.
func mountOf(mounts, group string, v1 bool) (mount, below string, found bool) {
	unescape := strings.NewReplacer(`\040`, " ", `\134`, `\`)
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - cgroup")
		if after == "" {
			continue
		}
		place, kind := strings.Fields(before), strings.Fields("cgroup"+after)
		if len(place) < 5 || len(kind) < 3 || v1 && !hasWord(kind[2], "memory") || !v1 && kind[0] != "cgroup2" {
			continue
		}
		// A container without a cgroup namespace has its own group mounted as the top.
		rest, inside := strings.CutPrefix(group+"/", strings.TrimSuffix(unescape.Replace(place[3]), "/")+"/")
		if inside {
			mount, below, found = unescape.Replace(place[4]), path.Clean("/"+rest), true
		}
	}
	return mount, below, found
}

func hasWord(list, word string) bool { return slices.Contains(strings.Split(list, ","), word) }
