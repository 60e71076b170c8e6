package sim

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// Copy returns a second cluster, not yet started, whose disks are copies of this one's as cp -a makes
// them. It has hosts and voters of its own, and shares the network and the object store.
func (c *Cluster) Copy(prefix string) *Cluster {
	c.History.Add("copy the cluster to the hosts %s*", prefix)
	second := &Cluster{
		T: c.T, Net: c.Net, History: c.History, Store: c.Store, layout: c.layout,
		hostPrefix: prefix + c.hostPrefix, latest: metadata.Empty(),
	}
	for _, m := range c.machines {
		second.machines = append(second.machines, m.copyTo(second, prefix))
	}
	return second
}

// Copy returns another machine, not yet started, with a copy of this one's disk and the same voters.
func (m *Machine) Copy(prefix string) *Machine {
	m.cluster.History.Add("copy %d to the host %s", m.ID, prefix+m.Host)
	return m.copyTo(m.cluster, prefix)
}

func (m *Machine) copyTo(c *Cluster, prefix string) *Machine {
	second := c.newMachine(m.ID, prefix+m.Host)
	second.Settings = m.Settings
	if err := CopyTree(second.Disk, m.Disk, DataDir); err != nil {
		c.T.Fatalf("copying the disk of %d: %v", m.ID, err)
	}
	c.T.Cleanup(second.Kill)
	return second
}

// CopyTree copies a directory to the same path of another disk, durably. Like cp, it passes over what
// vanishes meanwhile.
func CopyTree(to, from vfs.FS, dir string) error {
	entries, err := from.List(dir)
	if err == nil {
		err = vfs.MkdirDurable(to, dir)
	}
	for i := 0; err == nil && i < len(entries); i++ {
		name := filepath.Join(dir, entries[i].Name)
		if entries[i].IsDir {
			err = CopyTree(to, from, name)
		} else {
			err = copyFile(to, from, name)
		}
	}
	return ignoreMissing(err)
}

func copyFile(to, from vfs.FS, name string) error {
	data, err := vfs.ReadFile(from, name)
	if err != nil {
		return ignoreMissing(err)
	}
	return vfs.WriteAtomic(to, name, data)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
