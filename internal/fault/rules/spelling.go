package rules

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/protocol"
)

func invalid(format string, args ...any) error {
	return apierr.Errorf(apierr.ErrInvalid, format, args...)
}

// parseAPI finds a served API by its name or number. The empty text is AnyAPI.
func parseAPI(apis protocol.Table, text string) (kmsg.Key, error) {
	if text == "" {
		return AnyAPI, nil
	}
	known := vocabulary[kmsg.Key]{}
	for key := range apis {
		known.add(key, protocol.APIName(key), key.Name())
	}
	return known.find(text, "API that kserve serves", protocol.APIName)
}

// parseError finds an error code by its name or number.
func parseError(text string) (int16, error) {
	if word := fold(text); word == "0" || word == "none" {
		return 0, invalid("%.40q means success: give an error, such as NOT_LEADER_OR_FOLLOWER", text)
	}
	const beyondCodes = 256
	known := vocabulary[int16]{}
	for code := int16(-1); code < beyondCodes; code++ {
		if e := kerr.TypedErrorForCode(code); e != nil && e.Code == code {
			known.add(code, protocol.ErrorName(code), e.Message)
		}
	}
	return known.find(text, "error of Kafka's", protocol.ErrorName)
}

// vocabulary maps folded names, and numbers, to what they stand for.
type vocabulary[T ~int16] map[string]T

func (v vocabulary[T]) add(value T, names ...string) {
	v[strconv.Itoa(int(value))] = value
	for _, name := range names {
		v[fold(name)] = value
	}
}

func (v vocabulary[T]) find(text, what string, spell func(T) string) (T, error) {
	word := fold(text)
	if value, ok := v[word]; ok {
		return value, nil
	}
	if isNumber(word) {
		return 0, invalid("%.40s is the number of no %s: give a name, such as %s", word, what, spell(1))
	}
	words := slices.DeleteFunc(slices.Sorted(maps.Keys(v)), isNumber)
	// People shorten long names. By edit distance a prefix is far from its name, so prefixes are tried first.
	longer := ""
	if i := slices.IndexFunc(words, func(w string) bool { return strings.HasPrefix(w, word) }); i >= 0 {
		longer = words[i]
	}
	return 0, invalid("%.60q is no %s: the nearest is %s", text, what, spell(v[cmp.Or(longer, config.Nearest(word, words))]))
}

func isNumber(word string) bool {
	_, err := strconv.Atoi(word)
	return err == nil
}

// fold makes ListOffsets, LIST_OFFSETS and list-offsets the same.
func fold(text string) string {
	text = strings.TrimSpace(text)
	if isNumber(text) {
		return text
	}
	return strings.ToLower(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("_- ", r) }), ""))
}
