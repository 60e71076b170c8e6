package controller

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

func TestTheControllerDecidesJustTheForwardedAPIs(t *testing.T) {
	apis, handlers := protocol.APIs(), adminHandlers()
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if forwarded, decided := apis[key].Forwarded, handlers[key] != nil; forwarded != decided {
			t.Errorf("%s: forwarded in the table of APIs is %v, but having a handler in admin.go is %v", key.Name(), forwarded, decided)
		}
	}
}
