package share

import (
	"context"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

// RetryLimit is how long a [Persister] tries to reach a coordinator. It outlasts the election that follows a broker's silence.
const RetryLimit = 20 * time.Second

// Persister reads and changes the state of share partitions, whichever brokers coordinate them. Its methods may be called
// concurrently. They wait, so an event must not call them.
//
// A method succeeds only once its change, or what it has read, is committed. While a coordinator is moving, loading or
// unreachable, it tries again until the context ends or [RetryLimit] has passed. It then fails with COORDINATOR_NOT_AVAILABLE,
// and the change may have been made or may yet be made. Every method fails with UNKNOWN_TOPIC_OR_PARTITION for a partition
// that does not exist. The methods that take several partitions return an outcome for each, in the same order.
type Persister interface {
	// Initialize fails with FENCED_STATE_EPOCH if the stored state epoch is higher.
	Initialize(ctx context.Context, group string, partitions []Initialization) []error
	// Read records the leader epoch, so that no earlier leader can write afterwards. It fails with FENCED_LEADER_EPOCH if a later
	// leader has read the state, and with INVALID_REQUEST if the share partition is not initialized.
	Read(ctx context.Context, key Key, leader record.Epoch) (State, error)
	// Write fails as Read does, and with FENCED_STATE_EPOCH if the share partition has been initialized again since the Read.
	Write(ctx context.Context, key Key, update Update) error
	// Delete also succeeds for a share partition that is not initialized.
	Delete(ctx context.Context, group string, partitions []metadata.PartitionID) []error
	// Summarize changes nothing.
	Summarize(ctx context.Context, group string, partitions []metadata.PartitionID) ([]Summary, []error)
}
