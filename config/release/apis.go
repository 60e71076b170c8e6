package release

import (
	_ "embed" // for apis.txt
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

//go:embed apis.txt
var apisText string

// Versions are the oldest and the newest version of an API.
type Versions struct{ Min, Max int16 }

// APIs returns the versions of each API that the release serves to clients.
func (r Release) APIs() map[kmsg.Key]Versions {
	apis := map[kmsg.Key]Versions{}
	for releases, fields := range lines(apisText) {
		if releases.has(r) {
			oldest, newest, _ := strings.Cut(fields[2], "-")
			apis[kmsg.Key(number(fields[0]))] = Versions{number(oldest), number(newest)}
		}
	}
	return apis
}

func number(text string) int16 {
	n, _ := strconv.ParseInt(text, 10, 16) // The tests read the whole table.
	return int16(n)
}
