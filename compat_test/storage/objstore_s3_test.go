//go:build ecosystem

package storage_test

import (
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/seaweed"
)

func TestS3KeepsTheStoreContract(t *testing.T) {
	for _, variable := range seaweed.Start(t).Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	testStoreContract(t, "s3://"+seaweed.Bucket)
}
