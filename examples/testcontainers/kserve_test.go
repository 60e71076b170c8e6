// Package example tests against kserve in a container. Build the image first, in kserve's repository:
//
//	docker build -t kserve .
package example

import (
	"testing"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"
)

const image = "kserve"

// startKserve returns the address of a broker that ends with the test.
func startKserve(t *testing.T) string {
	t.Helper()
	ctx := t.Context()
	c, err := testcontainers.Run(ctx, image,
		testcontainers.WithExposedPorts("9092/tcp"),
		testcontainers.WithWaitStrategy(wait.ForLog("kserve ready")))
	testcontainers.CleanupContainer(t, c)
	check(t, err)
	addr, err := c.PortEndpoint(ctx, "9092/tcp", "")
	check(t, err)
	// Docker chose the host's port, which the broker cannot see from inside.
	code, _, err := c.Exec(ctx, []string{"kserve", "advertise", addr})
	if err != nil || code != 0 {
		t.Fatalf("kserve advertise %s: exit code %d, error %v", addr, code, err)
	}
	return addr
}

func TestGenericContainer(t *testing.T) {
	useClients(t, startKserve(t))
}
