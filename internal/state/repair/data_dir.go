package repair

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

// dataDir is a locked data directory with all its nodes.
type dataDir struct {
	fs    vfs.FS
	root  string
	store objstore.Store // the tier's object store, or nil
	// nested says that the directory belongs to a process with several nodes, so it holds the whole cluster.
	nested bool
	chosen *ids.Node  // from --node
	lost   []ids.Node // from --lost
	nodes  []*node
	copies []metadataCopy  // from --from
	keys   coordinatorKeys // from the logs of all nodes
	locks  []io.Closer
}

func openDataDir(r Request) (*dataDir, error) {
	d := &dataDir{fs: r.FS, store: r.Store, root: filepath.Clean(r.Dir), chosen: r.Node, lost: r.Lost, keys: newCoordinatorKeys()}
	// If the directory is that of one node in a process with several, all of them are examined.
	id, isSubdirectory := datadir.NodeOfDir(filepath.Base(d.root))
	if isSubdirectory && datadir.IsParent(d.fs, filepath.Dir(d.root)) {
		d.root = filepath.Dir(d.root)
		if d.chosen == nil {
			d.chosen = &id
		}
	}
	for _, dir := range r.From {
		if err := d.readCopy(dir); err != nil {
			return nil, err
		}
	}
	rebuilds := slices.Contains(r.Steps, Step{Action: RebuildVoter}) && len(r.From) > 0
	if err := d.lock(rebuilds); err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

func (d *dataDir) readCopy(dir string) error {
	c, err := readMetadata(d.fs, dir)
	if err != nil {
		return err
	}
	if c.image == nil {
		return fmt.Errorf("%s has no readable metadata log: "+
			"--from takes a broker's data directory, or a copy of it with its quorum folder", dir)
	}
	if len(d.copies) > 0 && !c.log.SameCluster(d.copies[0].log) {
		return fmt.Errorf("%s belongs to another cluster than the first --from: name the brokers of one cluster", dir)
	}
	d.copies = append(d.copies, c)
	return nil
}

// lock opens every node's directory. A root that no node has used counts as a node's directory only with allowUnused.
func (d *dataDir) lock(allowUnused bool) error {
	rootIsNode, err := holdsNode(d.fs, d.root)
	if err != nil {
		return err
	}
	entries, err := d.fs.List(d.root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e vfs.Entry) bool {
		_, isSubdirectory := datadir.NodeOfDir(e.Name)
		return !isSubdirectory
	})
	d.nested = len(entries) > 0
	switch {
	case !rootIsNode && !d.nested && !allowUnused:
		return fmt.Errorf("%s is no data directory of kserve: name one with --data-dir, "+
			"or rebuild a lost voter there with --%s --from DIR", d.root, RebuildVoter)
	case rootIsNode || !d.nested:
		_, err = d.add(d.root, nil)
	default:
		err = d.lockParent()
	}
	if err != nil {
		return err
	}
	for _, e := range entries {
		id, _ := datadir.NodeOfDir(e.Name)
		dir := filepath.Join(d.root, e.Name)
		used, err := holdsNode(d.fs, dir)
		if err == nil && used {
			_, err = d.add(dir, &id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func holdsNode(disk vfs.FS, dir string) (bool, error) {
	holds, err := datadir.HoldsNode(disk, dir)
	if _, unidentified := errors.AsType[*datadir.IdentityError](err); unidentified {
		return true, nil
	}
	return holds, err
}

func (d *dataDir) lockParent() error {
	lock, err := datadir.LockParent(d.fs, d.root)
	if err == nil {
		d.locks = append(d.locks, lock)
	}
	return d.explainLock(err)
}

func (d *dataDir) explainLock(err error) error {
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("data directory %s is %w: stop that process first", d.root, vfs.ErrLocked)
	}
	return err
}

// add locks a node's directory, and reads all of it except the logs. The id is the one in the directory's name, or nil.
func (d *dataDir) add(path string, id *ids.Node) (*node, error) {
	dir, err := datadir.OpenStopped(d.fs, path)
	if err != nil {
		return nil, d.explainLock(err)
	}
	d.locks = append(d.locks, dir)
	n := &node{fs: d.fs, dir: dir, id: id}
	if err := n.readMetadata(); err != nil {
		return nil, err
	}
	if n.id == nil {
		n.id = d.chosen
	}
	d.nodes = append(d.nodes, n)
	return n, nil
}

func (d *dataDir) examine(ctx context.Context) error {
	if d.chosen != nil && !d.nested && *d.nodes[0].id != *d.chosen {
		return fmt.Errorf("%s is the directory of node %d, not of node %d: correct --node or --data-dir", d.root, *d.nodes[0].id, *d.chosen)
	}
	for _, n := range d.nodes {
		if err := n.examineLogs(ctx, d.keys); err != nil {
			return err
		}
	}
	return nil
}

// node returns the node with the given id, or nil.
func (d *dataDir) node(id ids.Node) *node {
	i := slices.IndexFunc(d.nodes, func(n *node) bool { return n.id != nil && *n.id == id })
	if i < 0 {
		return nil
	}
	return d.nodes[i]
}

// stoppedNodes returns the nodes in the form in which package quorum compares their metadata.
func (d *dataDir) stoppedNodes() (all []quorum.StoppedNode) {
	for _, n := range d.nodes {
		all = append(all, quorum.StoppedNode{Owner: n.owner(), Log: n.log})
	}
	return all
}

func (d *dataDir) close() (err error) {
	for _, lock := range d.locks {
		err = errors.Join(err, lock.Close())
	}
	return err
}
