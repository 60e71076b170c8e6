package txn

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/cluster/replica"
)

// verifyWait bounds a verification, because the producer's connection is blocked meanwhile.
const verifyWait = 3 * time.Second

// Verify implements [replica.TxnVerifier]. It retries while the coordinator is moving or loading.
func (c *Coordinator) Verify(ctx context.Context, txn replica.Transaction, partitions []replica.TopicPartition) []error {
	ctx, cancel := context.WithTimeout(ctx, verifyWait)
	defer cancel()
	a := Addition{Transaction: txn, Partitions: partitions, VerifyOnly: !txn.Implicit}
	for retry := backoff.New(firstRetry, lastRetry); ; {
		errs := c.verifyOnce(ctx, a)
		if !slices.ContainsFunc(errs, isUnavailable) {
			for i, err := range errs {
				// Another partition of the request was refused. A producer would not retry on OPERATION_NOT_ATTEMPTED.
				if errors.Is(err, kerr.OperationNotAttempted) {
					errs[i] = kerr.CoordinatorNotAvailable
				}
			}
			return errs
		}
		if !retry.Sleep(ctx) {
			return forAll(partitions, kerr.CoordinatorNotAvailable)
		}
	}
}

// verifyOnce sends an addition to its coordinator, which may be this broker.
func (c *Coordinator) verifyOnce(ctx context.Context, a Addition) []error {
	switch broker, err := c.Coordinator(a.ID); {
	case err != nil:
		return forAll(a.Partitions, err)
	case broker.ID == c.Config.ID:
		return c.Add(ctx, a)
	default:
		return send(ctx, c.verificationSender, broker, a)
	}
}
