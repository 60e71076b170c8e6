package handlers_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/handlers"
	"github.com/kserve-broker/kserve/protocol"
)

func TestEveryAPIInTheTableHasARoute(t *testing.T) {
	apis := protocol.APIs()
	unrouted := maps.Clone(apis)
	for _, api := range handlers.Routes(&handlers.Broker{APIs: apis, Config: new(config.Node)}).Advertised(new(protocol.Call)) {
		delete(unrouted, kmsg.Key(api.ApiKey))
	}
	for _, key := range slices.Sorted(maps.Keys(unrouted)) {
		t.Errorf("%s has no handler: add it to routes.go", key.Name())
	}
}
