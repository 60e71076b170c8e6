package rig

import (
	"fmt"
	"os"
	"strings"
)

// PeakResidentBytes returns the most memory that the running process has had.
func (n *Node) PeakResidentBytes() (int64, error) {
	if err := n.Exited(); err != nil {
		return 0, err
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.process.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	var kib int64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &kib)
	return kib << 10, err
}
