package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

// openDirs gives each node its data directory, opened and locked. A single node has root itself.
// Several have subdirectories, except that a broker which once ran alone in root stays there.
func (f *Fleet) openDirs(disk vfs.FS, root string) error {
	rootIsNode, err := datadir.HoldsNode(disk, root)
	if err != nil {
		return err
	}
	nested := f.nodes
	if rootIsNode || len(f.nodes) == 1 {
		nested = f.nodes[1:]
	}
	// Checking comes before opening, which would make a lone node of a cluster's root directory.
	if err := f.checkNoneLeftOut(disk, root, rootIsNode, nested); err != nil {
		return err
	}
	if len(nested) == len(f.nodes) {
		f.rootLock, err = datadir.LockParent(disk, root)
	} else {
		err = f.nodes[0].openDir()
	}
	if err != nil {
		return err
	}
	// Directories in use go first, so that no new one is made if one of them is refused.
	var used, fresh []*node
	for _, n := range nested {
		n.config.DataDir = filepath.Join(root, n.name())
		switch holds, err := datadir.HoldsNode(disk, n.config.DataDir); {
		case err != nil:
			return err
		case holds:
			used = append(used, n)
		default:
			fresh = append(fresh, n)
		}
	}
	for _, n := range slices.Concat(used, fresh) {
		if err := n.openDir(); err != nil {
			return err
		}
	}
	return f.checkVoters(disk, root)
}

// applyPreset gives the nodes the cluster id that root was formatted with, unless a setting names one,
// and likewise the levels of features. It also gives them the credentials.
func (f *Fleet) applyPreset(disk vfs.FS, root string) error {
	credentials, err := datadir.PresetCredentials(disk, root)
	if err != nil {
		return err
	}
	levels, err := datadir.PresetLevels(disk, root)
	if err != nil {
		return err
	}
	id, err := datadir.PresetID(disk, root)
	for _, n := range f.nodes {
		n.config.NewClusterID = cmp.Or(n.config.NewClusterID, id)
		n.config.Security.FormatCredentials = credentials
		if len(n.config.InitialLevels) == 0 {
			n.config.InitialLevels = levels
		}
	}
	return err
}

// checkNoneLeftOut refuses to run without a node that has a subdirectory in root: its partitions
// would be offline, or its vote missing, with nothing to say why.
func (f *Fleet) checkNoneLeftOut(disk vfs.FS, root string, rootIsNode bool, nested []*node) error {
	entries, err := disk.List(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("list data directory %s: %w", root, err)
	}
	var brokers, controllers []ids.Node
	var leftOut string
	for _, e := range entries {
		switch id, isNode := datadir.NodeOfDir(e.Name); {
		case !isNode:
			continue
		case e.Name == datadir.BrokerDir(id):
			brokers = append(brokers, id)
		default:
			controllers = append(controllers, id)
		}
		if !slices.ContainsFunc(nested, func(n *node) bool { return n.name() == e.Name }) {
			leftOut = e.Name
		}
	}
	if leftOut == "" {
		return nil
	}
	if rootIsNode {
		brokers = append(brokers, f.nodes[0].config.ID)
	}
	flags := flagsFor(brokers, controllers)
	if !f.wholeCluster {
		flags += " and no --voters"
	}
	return fmt.Errorf("data directory %s holds a cluster of several nodes, and this start would leave out %s: "+
		"start with %s, or point --data-dir at an empty directory", root, leftOut, flags)
}

// flagsFor returns the flags of the smallest fleet that has all these nodes.
func flagsFor(brokers, controllers []ids.Node) string {
	flags, wantControllers := "--brokers 1", ids.Node(1)
	if len(controllers) > 0 {
		wantControllers = slices.Max(controllers) - datadir.FirstControllerID + 1
	}
	if len(brokers) > 0 {
		first := slices.Min(brokers)
		flags = fmt.Sprintf("--node-id %d --brokers %d", first, slices.Max(brokers)-first+1)
	}
	return fmt.Sprintf("%s --controllers %d", flags, wantControllers)
}
