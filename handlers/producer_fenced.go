package handlers

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
)

// fencingCode is the code of a transaction coordinator's error, for a client that may be older than
// PRODUCER_FENCED.
func fencingCode(err error, knowsFenced bool) int16 {
	if !knowsFenced && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return errcode.Of(err)
}
