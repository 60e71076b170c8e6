package config

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/config/source"
)

func TestANodeAmongProcessesHasABoundedNumberOfStaticUsers(t *testing.T) {
	values := []source.Value{{Name: nodeID, Text: "1"}, {Name: quorumVoters, Text: "1@localhost:1"}}
	for i := range MaxStaticUsers {
		values = append(values, source.Value{Name: UserPrefix + strconv.Itoa(i), Text: "pw"})
	}
	_, _, err := Load(values)
	if err != nil {
		t.Errorf("at the limit: %v", err)
	}
	_, _, err = Load(append(values, source.Value{Name: UserPrefix + "more", Text: "pw"}))
	if !strings.Contains(fmt.Sprint(err), "above the limit") {
		t.Errorf("above the limit: %v", err)
	}
}
