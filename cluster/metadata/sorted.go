package metadata

import "github.com/benbjohnson/immutable"

// yieldSorted yields the elements of m in key order, until yield returns false. A nil map is empty.
func yieldSorted[K, V any](m *immutable.SortedMap[K, V], yield func(K, V) bool) {
	if m == nil {
		return
	}
	for it := m.Iterator(); !it.Done(); {
		key, value, _ := it.Next()
		if !yield(key, value) {
			return
		}
	}
}

// setOrDeleteSorted returns m with the key set to the value or, unless present, without the key. An empty map is nil,
// both as the argument and as the result.
func setOrDeleteSorted[K, V any](
	m *immutable.SortedMap[K, V], order immutable.Comparer[K], key K, value V, present bool,
) *immutable.SortedMap[K, V] {
	if m == nil {
		m = immutable.NewSortedMap[K, V](order)
	}
	if present {
		return m.Set(key, value)
	}
	m = m.Delete(key)
	if m.Len() == 0 {
		return nil
	}
	return m
}
