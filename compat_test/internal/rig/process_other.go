//go:build !linux

package rig

import (
	"errors"
	"os/exec"
)

// dieWithParent can ask for nothing here: only Linux has a signal for the parent's death.
func dieWithParent(*exec.Cmd) {}

func usageOf(int) (Usage, error) {
	return Usage{}, errors.New("CPU time and memory are measured on Linux only")
}
