package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/config/source"
)

// maxStoredPlaceholders bounds the files that a client can make a broker read. It is enough for every
// store and password of eight listeners.
const maxStoredPlaceholders = 64

var errNotFilledIn = errors.New("has a ${...}, but at run time only passwords, keys and the locations of stores are filled in: " +
	"give the value itself")

// checkStoredPlaceholder checks the form of a broker setting that has a placeholder, and is to be stored.
//
// A client that alters a setting must not learn what a placeholder stands for. So a placeholder is refused in a
// setting whose value shows in the broker's behaviour, such as a size or a time. Text around a placeholder is refused
// too, because a client could use it to embed a secret in the certificate that the broker shows to everybody.
func checkStoredPlaceholder(name, value string) error {
	s := dynamicRow(name)
	switch {
	case s != nil && s.kind != password && !strings.HasSuffix(s.name, "store.location"):
		return fmt.Errorf("%s %w", source.Quote(name), errNotFilledIn)
	case !source.IsOnePlaceholder(value):
		return fmt.Errorf("%s has a ${...} amid other text: put the whole value into a file or a variable, "+
			"and give only a config provider's placeholder for that", source.Quote(name))
	}
	return nil
}

// NewPlaceholders lists, sorted, the settings whose value has a placeholder in next and differs from that in old.
func NewPlaceholders(old, next Overrides) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(next)), func(name string) bool {
		return next[name] == old[name] || !source.HasPlaceholder(next[name])
	})
}

// CheckPlaceholders reports whether this node can fill in the named settings, which are to be stored.
// The error's text is meant for the client.
func (n *Node) CheckPlaceholders(stored Overrides, names []string) error {
	if count := len(NewPlaceholders(nil, stored)); count > maxStoredPlaceholders {
		return fmt.Errorf("the settings would have %d placeholders, and at most %d are stored: delete some", count, maxStoredPlaceholders)
	}
	for _, name := range names {
		if _, err := n.Fill(source.Quote(name), stored[name]); err != nil {
			return err
		}
	}
	return nil
}

// filled is a value that a scope found, with its placeholders replaced.
type filled struct {
	scoped
	// written is the value with its placeholders, if it had any.
	written string
	// failure says why they could not be replaced, or is empty.
	failure string
}

// getFilled is get for the settings of stores. It reads a placeholder's files at each call, and so follows
// a secret that changes.
func (s scope) getFilled(name string) filled {
	v := s.get(name)
	f := filled{scoped: v, written: s.written(v)}
	if f.written == "" {
		return f
	}
	text, err := s.node.Fill(v.name, f.written)
	if err != nil {
		f.failure = err.Error()
	} else {
		f.text = strings.TrimSpace(text)
	}
	return f
}

// written returns a value as it was written if it has placeholders to fill in, and otherwise "". A stored value counts
// only if it is exactly one placeholder of a known provider, because format 1 could store a password that merely looks
// like one.
func (s scope) written(v scoped) string {
	_, own := s.dynamic.Broker[v.name]
	_, forAll := s.dynamic.Cluster[v.name]
	switch {
	case !own && !forAll:
		return s.node.written[v.name]
	case own && s.node.providers.CanFill(v.text) && checkStoredPlaceholder(v.name, v.text) == nil:
		return v.text
	}
	return ""
}
