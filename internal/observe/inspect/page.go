package inspect

import "strings"

// Page picks a part of a list.
type Page struct {
	Offset, Limit int
}

// pageOf returns a page's part of a list. It is never nil, so that its JSON is never null.
func pageOf[T any](list []T, p Page) []T {
	from := min(p.Offset, len(list))
	return append([]T{}, list[from:min(from+p.Limit, len(list))]...)
}

// matches reports whether a name holds what is searched for, in any letter case. White space around the search does not count.
func matches(name, search string) bool {
	search = strings.TrimSpace(search)
	return search == "" || strings.Contains(strings.ToLower(name), strings.ToLower(search))
}
