package metadata

import (
	"iter"

	"github.com/kserve-broker/kserve/config"
)

// ConfiguredGroupIDs yields the ids of the groups that have settings, in order.
func (im *Image) ConfiguredGroupIDs() iter.Seq[string] {
	return func(yield func(string) bool) {
		yieldSorted(im.groups, func(id string, _ config.Overrides) bool { return yield(id) })
	}
}
