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

// verifyWait bounds a verification, which holds up the producer's connection.
const verifyWait = 3 * time.Second

// Verify implements [replica.TxnVerifier]. It follows a coordinator that moves meanwhile.
func (c *Coordinator) Verify(ctx context.Context, txn replica.Transaction, partitions []replica.TopicPartition) []error {
	ctx, cancel := context.WithTimeout(ctx, verifyWait)
	defer cancel()
	a := Addition{Transaction: txn, Partitions: partitions, VerifyOnly: !txn.Implicit}
	for retry := backoff.New(firstRetry, lastRetry); ; {
		errs := c.ask(ctx, a)
		if !slices.ContainsFunc(errs, isUnavailable) {
			for i, err := range errs {
				if errors.Is(err, kerr.OperationNotAttempted) { // for a neighbour's sake; a producer would give up on it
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

func (c *Coordinator) ask(ctx context.Context, a Addition) []error {
	switch broker, err := c.Coordinator(a.ID); {
	case err != nil:
		return forAll(a.Partitions, err)
	case broker.ID == c.Config.ID:
		return c.Add(ctx, a)
	default:
		return c.questions.send(ctx, broker, a)
	}
}
