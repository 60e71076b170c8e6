// Package source reads settings from the places where users write them: properties files, the variables of
// the Kafka images, and the files and variables that Kafka's config providers name in placeholders.
//
// It yields names and texts, each with its origin. Package config knows which names exist and what their values mean.
//
// It is part of the broker's insides and may change in any release.
package source

import (
	"slices"
	"strconv"
	"strings"
)

// Value is one setting as a user gave it.
type Value struct {
	Name   string
	Text   string
	Origin string // such as "server.properties:12", "$KAFKA_LISTENERS" or "--set"
}

// IsVariable reports whether the value came from an environment variable.
func (v Value) IsVariable() bool { return strings.HasPrefix(v.Origin, "$") }

// IsFromFile reports whether the origin has the form FILE:LINE.
func (v Value) IsFromFile() bool {
	file := strings.TrimRight(v.Origin, "0123456789")
	return file != v.Origin && strings.HasSuffix(file, ":")
}

// Dotted returns a name in lower case, with dots for underscores and dashes. Names of listeners, mechanisms and
// providers are compared in this form, because a variable's name keeps neither their case nor their punctuation.
func Dotted(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(name), "_", "."), "-", ".")
}

// SplitList splits a value at its commas, and trims the items. An empty value has no items.
func SplitList(text string) []string { return SplitAt(text, ",") }

// SplitAt is [SplitList] with another separator.
func SplitAt(text, separator string) []string {
	if text == "" {
		return nil
	}
	items := strings.Split(text, separator)
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

// NonEmpty drops the empty items of a list, in place.
func NonEmpty(items []string) []string {
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}

// IsWord reports whether s is made of ASCII letters, digits and the given punctuation.
func IsWord(s, punctuation string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		letter := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
		return !letter && (r < '0' || r > '9') && !strings.ContainsRune(punctuation, r)
	})
}

// Quote shows a user's text in a message, on one line of bounded length.
func Quote(s string) string {
	const longest = 200 // more than any sensible list of listeners
	if len(s) > longest {
		return strconv.Quote(s[:longest]) + "..."
	}
	return strconv.Quote(s)
}
