package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/config/source"
)

// maxOverridesBytes bounds what is stored for one topic or broker, since every node keeps it in
// memory. It has room to throttle some 100,000 replicas of a topic by name.
const maxOverridesBytes = 1 << 20

// Alteration changes one setting. Its value may be nil only if it deletes.
type Alteration = kmsg.IncrementalAlterConfigsRequestResourceConfig

// CheckAlterations checks the form of one resource's alterations, which the Alter functions rely on.
func CheckAlterations(alterations []Alteration) error {
	seen := make(map[string]bool, len(alterations))
	for _, a := range alterations {
		switch {
		case seen[a.Name]:
			return fmt.Errorf("the request alters the setting %s more than once", source.Quote(a.Name))
		case a.Op < kmsg.IncrementalAlterConfigOpSet || a.Op > kmsg.IncrementalAlterConfigOpSubtract:
			return fmt.Errorf("the setting %s has the unknown operation %d", source.Quote(a.Name), a.Op)
		case a.Value == nil && a.Op != kmsg.IncrementalAlterConfigOpDelete:
			return fmt.Errorf("the setting %s has a null value: give one, or delete the setting", source.Quote(a.Name))
		}
		seen[a.Name] = true
	}
	return nil
}

// AlterTopic returns a topic's overrides with the alterations made. The error's text is meant for
// the client.
func (n *Node) AlterTopic(old Overrides, alterations []Alteration) (Overrides, error) {
	next, err := alter(old, alterations, n.topicRow)
	if err != nil {
		return nil, err
	}
	// What was stored under another kafka.version may not be valid now. It must not block other changes.
	changed := slices.DeleteFunc(slices.Sorted(maps.Keys(next)), func(name string) bool {
		value, stored := old[name]
		return stored && value == next[name]
	})
	return next, n.validateTopic(next, changed)
}

// UnusableError reports a value that a running broker cannot take: it is invalid, or its setting is read only at the
// start. Kafka answers these with INVALID_REQUEST instead of INVALID_CONFIG.
type UnusableError struct{ error }

// AlterCluster is [Node.AlterTopic] for the defaults of all brokers. As in Kafka, a name that is not
// known is stored, for the sake of tools that set what a plugin or another release would read.
func AlterCluster(old Overrides, alterations []Alteration) (Overrides, error) {
	next, err := alterDynamic(old, alterations, true)
	// Deleting it would quietly change what an acknowledgement promises.
	if err == nil && slices.ContainsFunc(alterations, func(a Alteration) bool {
		return a.Name == minInsyncReplicas && a.Op == kmsg.IncrementalAlterConfigOpDelete
	}) {
		return nil, errors.New("the cluster's " + minInsyncReplicas + " cannot be deleted, nor left out of a replacement: give it a value")
	}
	return next, err
}

// AlterBroker is [AlterCluster] for one broker's own overrides.
func AlterBroker(old Overrides, alterations []Alteration) (Overrides, error) {
	next, err := alterDynamic(old, alterations, false)
	if err == nil && slices.ContainsFunc(alterations, func(a Alteration) bool { return a.Name == minInsyncReplicas }) {
		return nil, errors.New(minInsyncReplicas + " must be the same on every broker: set it for a topic, or as the cluster's default")
	}
	return next, err
}

func alterDynamic(old Overrides, alterations []Alteration, forAll bool) (Overrides, error) {
	next, err := alter(old, alterations, dynamicRow)
	if err != nil {
		return nil, err
	}
	for _, a := range alterations {
		value, set := next[a.Name]
		// AlterConfigs repeats what is already stored, and format 1 could store a ${...} in any setting.
		if !set || value == old[a.Name] && source.HasPlaceholder(value) {
			continue
		}
		if err := checkDynamic(a.Name, value, forAll); err != nil {
			return nil, UnusableError{err}
		}
	}
	return next, nil
}

// Replacing turns an AlterConfigs request into incremental alterations: it sets what is wanted, and deletes the rest
// of old.
func Replacing(old Overrides, wanted []kmsg.AlterConfigsRequestResourceConfig) (alterations []Alteration) {
	dropped := maps.Clone(old)
	for _, c := range wanted {
		alterations = append(alterations, Alteration{Name: c.Name, Op: kmsg.IncrementalAlterConfigOpSet, Value: c.Value})
		delete(dropped, c.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(dropped)) {
		alterations = append(alterations, Alteration{Name: name, Op: kmsg.IncrementalAlterConfigOpDelete})
	}
	return alterations
}

func alter(old Overrides, alterations []Alteration, row func(name string) *setting) (Overrides, error) {
	next := Overrides{}
	maps.Copy(next, old)
	for _, a := range alterations {
		switch a.Op {
		case kmsg.IncrementalAlterConfigOpSet:
			next[a.Name] = *a.Value
		case kmsg.IncrementalAlterConfigOpDelete:
			delete(next, a.Name)
		default:
			s := row(a.Name)
			if s == nil || s.kind != list {
				return nil, fmt.Errorf("%s is not a list, so it can only be set or deleted", source.Quote(a.Name))
			}
			value, set := next[a.Name]
			if !set && s.def != null {
				value = s.def
			}
			next[a.Name] = alterList(value, *a.Value, a.Op == kmsg.IncrementalAlterConfigOpAppend)
		}
	}
	// A topic may have been created with more than the limit. Its settings can still be altered if they do not grow.
	if size := next.size(); size > max(maxOverridesBytes, old.size()) {
		return nil, fmt.Errorf("the settings would take %d bytes, and at most %d are stored: shorten or delete some",
			size, maxOverridesBytes)
	}
	return next, nil
}

// alterList adds to a list those items that it lacks, or takes the items out of it.
func alterList(value, operand string, add bool) string {
	items, given := source.SplitList(strings.TrimSpace(value)), source.SplitList(strings.TrimSpace(operand))
	drop := map[string]bool{}
	if add {
		items = append(items, given...)
	} else {
		for _, item := range given {
			drop[item] = true
		}
	}
	var kept []string
	for _, item := range items {
		if !drop[item] {
			kept, drop[item] = append(kept, item), true
		}
	}
	return strings.Join(kept, ",")
}

func (o Overrides) size() (bytes int) {
	for name, value := range o {
		bytes += len(name) + len(value)
	}
	return bytes
}
