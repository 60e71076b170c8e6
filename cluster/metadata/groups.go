package metadata

import "iter"

// ConfiguredGroupIDs yields the ids of the groups that have settings, in order.
func (im *Image) ConfiguredGroupIDs() iter.Seq[string] {
	return func(yield func(string) bool) {
		for it := im.groups.Iterator(); !it.Done(); {
			if id, _, _ := it.Next(); !yield(id) {
				return
			}
		}
	}
}
