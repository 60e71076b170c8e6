package api

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/web"
)

// A list has defaultLimit elements unless the caller asks for another number, up to maxLimit.
const defaultLimit, maxLimit = 100, 1000

// paged adds the parameters of a list to a route's own.
func paged(parameters ...string) []string { return append(parameters, "offset", "limit") }

func pageOf(r *http.Request) (inspect.Page, error) {
	offset, badOffset := queryNumber(r, "offset", 0, 0, math.MaxInt32)
	limit, badLimit := queryNumber(r, "limit", defaultLimit, 1, maxLimit)
	return inspect.Page{Offset: int(offset), Limit: int(limit)}, cmp.Or(badOffset, badLimit)
}

// queryNumber returns a parameter's value, or fallback if it is not given.
func queryNumber(r *http.Request, name string, fallback, least, most int64) (int64, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		return 0, outOfRange(name, least, most, text)
	}
	return n, nil
}

// outOfRange refuses a number. It reads as well for a field of a form as for the parameter of that name.
func outOfRange(name string, least, most int64, text string) error {
	return web.Errorf(http.StatusBadRequest, "the %s must be a whole number from %d to %d, not %.40q", name, least, most, text)
}

// queryFlag returns a parameter that is false unless it is given.
func queryFlag(r *http.Request, name string) (bool, error) {
	text := r.URL.Query().Get(name)
	on, err := strconv.ParseBool(cmp.Or(text, "false"))
	if err != nil {
		return false, web.Errorf(http.StatusBadRequest, "query parameter %s must be true or false, not %.40q", name, text)
	}
	return on, nil
}

// checkQuery keeps a misspelt filter from quietly matching everything.
func checkQuery(raw string, known []string) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return web.Errorf(http.StatusBadRequest, "the query cannot be read: %v: percent-encode its values", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch {
		case len(known) == 0:
			return web.Errorf(http.StatusBadRequest, "unknown query parameter %.40q: this route takes none", name)
		case !slices.Contains(known, name):
			return web.Errorf(http.StatusBadRequest, "unknown query parameter %.40q: this route takes %s", name, strings.Join(known, ", "))
		case len(query[name]) > 1:
			return web.Errorf(http.StatusBadRequest, "query parameter %s is repeated: give it once", name)
		}
	}
	return nil
}

func pathNumber(r *http.Request, name string) (int32, error) {
	n, err := strconv.ParseUint(r.PathValue(name), 10, 31)
	if err != nil {
		return 0, outOfRange(name, 0, math.MaxInt32, r.PathValue(name))
	}
	return int32(n), nil
}
