package topology

import (
	"fmt"
	"strings"
)

// StatusCode names a condition that a heartbeat's answer reports without failing. The numbers are the protocol's.
type StatusCode int8

// The conditions of a streams group or of one of its members.
const (
	StaleTopology                StatusCode = 0
	MissingSourceTopics          StatusCode = 1
	IncorrectlyPartitionedTopics StatusCode = 2
	MissingInternalTopics        StatusCode = 3
	ShutdownApplication          StatusCode = 4
	AssignmentDelayed            StatusCode = 5
	MissingClientTags            StatusCode = 6
)

// Status is a condition, with a sentence that the application logs.
type Status struct {
	Code   StatusCode
	Detail string
}

// NewStatus returns a status whose detail is formatted as by [fmt.Sprintf].
func NewStatus(code StatusCode, format string, args ...any) *Status {
	return &Status{code, fmt.Sprintf(format, args...)}
}

// Summarize lists the first few of some items, so that a status stays short.
func Summarize(items []string) string {
	const shown = 3
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}
