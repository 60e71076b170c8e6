package clients_test

import (
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
)

func TestMain(m *testing.M) {
	defer kserve.RemoveBinary()
	m.Run()
}
