package controller

import (
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

func TestTheNumberOfCredentialsIsBounded(t *testing.T) {
	w := newWorld(t)
	store := func(user string, deletions ...kmsg.AlterUserSCRAMCredentialsRequestDeletion) error {
		results := w.alterCredentials(&kmsg.AlterUserSCRAMCredentialsRequest{Deletions: deletions,
			Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{{Name: user, Mechanism: 1, Iterations: 4096, SaltedPassword: []byte("p")}},
		}).Results
		return kerr.ErrorForCode(results[len(results)-1].ErrorCode)
	}
	for i := range metadata.MaxCredentials {
		if err := store(strconv.Itoa(i)); err != nil {
			t.Fatalf("credential %d: %v", i, err)
		}
	}
	if store("one more") == nil || w.Credentials.Len() != metadata.MaxCredentials {
		t.Errorf("%d credentials are stored", w.Credentials.Len())
	}
	if err := store("0"); err != nil {
		t.Errorf("changing a password at the limit: %v", err)
	}
	if err := store("one more", kmsg.AlterUserSCRAMCredentialsRequestDeletion{Name: "1", Mechanism: 1}); err != nil {
		t.Errorf("after a deletion: %v", err)
	}
}
