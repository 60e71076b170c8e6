package config

import (
	"maps"
	"slices"
	"strings"
)

// maxComparedBytes bounds the work that a client's unknown name can cause. No real name is longer.
const maxComparedBytes = 64

// brokerHint says what the user may have meant by an unknown broker setting.
func brokerHint(name string) string {
	if s := settings().topic[name]; s != nil && s.broker != "" {
		return "that is a topic's setting, whose default is set by " + s.broker
	}
	return "the nearest is " + Nearest(name, brokerNames())
}

// topicHint says what the user may have meant by an unknown topic setting.
func topicHint(name string) string {
	for i := range topicSettings {
		if s := &topicSettings[i]; s.broker != "" && s.broker == name {
			return "that is a broker's setting, which a topic calls " + s.name
		}
	}
	return "the nearest is " + Nearest(name, slices.Sorted(maps.Keys(settings().topic)))
}

// Nearest returns the candidate that a mistyped name most likely stands for: the first that is fewest edits away.
func Nearest(name string, candidates []string) string {
	name = strings.ToLower(name[:min(len(name), maxComparedBytes)])
	best, fewest := "", 0
	for _, c := range candidates {
		if edits := editDistance(name, c); best == "" || edits < fewest {
			best, fewest = c, edits
		}
	}
	return best
}

// editDistance counts the bytes to insert, delete or replace to turn a into b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
