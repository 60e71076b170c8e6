// Package release knows the releases of Apache Kafka that kserve can act as: the APIs, the features and the settings of each.
// It holds facts about Kafka alone. Nothing here changes when kserve gains an API or a setting.
//
// It is part of the broker's insides and may change in any release.
package release

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Release is a minor release of Apache Kafka. The zero value is the newest, and higher values are older.
type Release int

// The releases, from the newest to the oldest.
const (
	V4_4 Release = iota
	V4_3
	V4_2
	V4_1
	V4_0
	V3_9
	V3_8
	V3_7
	V3_6
	V3_5
	V3_4
	V3_3
	V3_2
	V3_1
	V3_0
	V2_8

	// Newest is the release that kserve answers as by default.
	Newest = V4_4
	// Oldest is the oldest release that it can act as.
	Oldest = V2_8
)

var names = [...]string{"4.4", "4.3", "4.2", "4.1", "4.0", "3.9", "3.8", "3.7", "3.6", "3.5", "3.4", "3.3", "3.2", "3.1", "3.0", "2.8"}

// String returns the release's number, such as 3.6.
func (r Release) String() string { return names[r] }

// Before reports whether r is older than other.
func (r Release) Before(other Release) bool { return r > other }

// Parse reads a number such as 3.6. It ignores a patch number, as in 3.6.2. The error lacks a subject.
func Parse(text string) (Release, error) {
	minor := text
	if parts := strings.Split(text, "."); len(parts) == 3 && isNumber(parts[2]) {
		minor = parts[0] + "." + parts[1]
	}
	i := slices.Index(names[:], minor)
	if i < 0 {
		return Newest, fmt.Errorf("must be a release of Apache Kafka from %v to %v, such as %v", Oldest, Newest, V3_6)
	}
	return Release(i), nil
}

func isNumber(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

// span is the releases from first to last.
type span struct{ first, last Release }

func (s span) has(r Release) bool { return !r.Before(s.first) && !s.last.Before(r) }

// lines yields the lines of one of the package's tables. Each starts with a span, written 3.6-3.9, or 4.0- if it has not ended.
func lines(table string) iter.Seq2[span, []string] {
	return func(yield func(span, []string) bool) {
		for line := range strings.Lines(table) {
			if strings.HasPrefix(line, "#") {
				continue
			}
			fields := strings.Fields(line)
			first, last, _ := strings.Cut(fields[0], "-")
			s := span{first: Release(slices.Index(names[:], first))}
			if last != "" {
				s.last = Release(slices.Index(names[:], last))
			}
			if !yield(s, fields[1:]) {
				return
			}
		}
	}
}
