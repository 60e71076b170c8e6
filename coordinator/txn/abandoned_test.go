package txn

import (
	"testing"
	"time"

	"github.com/kserve-broker/kserve/coordinator"
)

func TestMayHaveOvertaken(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	never, from20To30 := coordinator.Absence{}, coordinator.Absence{From: at(20), Until: at(30)}
	for name, tc := range map[string]struct {
		last     lastRequest
		accepted time.Time // the connection of the request in question
		absence  coordinator.Absence
		want     bool
	}{
		"an unknown client":   {lastRequest{}, at(10), never, false},
		"the same connection": {lastRequest{at(10), at(15)}, at(10), never, false},
		"a newer connection":  {lastRequest{at(10), at(15)}, at(11), never, false},
		"an older connection": {lastRequest{at(10), at(15)}, at(9), never, true},

		"a connection from before the absence":      {lastRequest{}, at(19), from20To30, true},
		"a connection from the absence's start":     {lastRequest{}, at(20), from20To30, false},
		"last used before the coordinator returned": {lastRequest{at(10), at(29)}, at(10), from20To30, true},
		"used since the coordinator returned":       {lastRequest{at(10), at(30)}, at(10), from20To30, false},
		"another connection was used since":         {lastRequest{at(9), at(30)}, at(10), from20To30, true},
		"the coordinator has not returned":          {lastRequest{}, at(10), coordinator.Absence{From: at(20)}, false},
	} {
		equal(t, name, tc.last.mayHaveOvertaken(tc.accepted, tc.absence), tc.want)
	}
}
