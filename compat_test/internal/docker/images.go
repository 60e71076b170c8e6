package docker

import (
	"context"
	_ "embed"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// The images that the engine holds when the tests start.
const (
	Image        = "kserve"         // the Dockerfile's default target
	MinimalImage = "kserve:minimal" // its target minimal
)

//go:embed bases.sh
var basesScript string

// buildImages builds the repository's Dockerfile on base images that are made of this machine's files.
func buildImages(ctx context.Context) error {
	if _, err := rig.Run(ctx, exec.Command("bash", "-c", basesScript, "bases.sh", client, Binary())); err != nil {
		return err
	}
	module, err := rig.Run(ctx, exec.Command("go", "env", "GOMOD"))
	if err != nil {
		return err
	}
	root := filepath.Dir(filepath.Dir(strings.TrimSpace(module)))
	// BuildKit looks up the image of a stage that it skips, too.
	build := []string{"build", root, "--build-arg", "DEBIAN_IMAGE=local-debian",
		"--build-arg", "BINARY_IMAGE=local-binary", "--build-arg", "GO_IMAGE=local-debian"}
	if _, err := Try(ctx, append(build, "--tag", Image)...); err != nil {
		return err
	}
	_, err = Try(ctx, append(build, "--tag", MinimalImage, "--target", "minimal")...)
	return err
}
