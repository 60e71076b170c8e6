//go:build ecosystem

package browser_test

import (
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/browser"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
)

func TestMain(m *testing.M) {
	defer kserve.RemoveBinary()
	defer browser.Quit()
	m.Run()
}
