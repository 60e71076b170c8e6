package handlers

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
)

// fencingCode returns the code of a transaction coordinator's error. A client that does not know PRODUCER_FENCED
// gets INVALID_PRODUCER_EPOCH in its place.
func fencingCode(err error, knowsFenced bool) int16 {
	if !knowsFenced && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return errcode.Of(err)
}
