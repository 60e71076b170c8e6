package rig

import (
	"fmt"
	"os"
)

// LimitDisk mounts a file system of that size, in memory, as the directory of a node that has not
// started yet. Close unmounts it.
func (c *Cluster) LimitDisk(n *Node, bytes int) error {
	if err := needRoot("mounting a tmpfs"); err != nil {
		return err
	}
	if err := os.Mkdir(n.Dir, 0o700); err != nil {
		return err
	}
	if err := administer("mount", "-t", "tmpfs", "-o", fmt.Sprint("mode=700,size=", bytes), "tmpfs", n.Dir); err != nil {
		return err
	}
	c.releases = append(c.releases, func() error { return administer("umount", n.Dir) })
	return nil
}
