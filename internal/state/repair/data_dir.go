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
	store objstore.Store // the tier's, or nil
	// nested says that the directory is that of a process with several nodes, so the whole cluster is in view.
	nested bool
	chosen *ids.Node
	lost   []ids.Node
	nodes  []*node
	copies []metadataCopy // those that the request names
	locks  []io.Closer
}

func openDataDir(r Request) (*dataDir, error) {
	s := &dataDir{fs: r.FS, store: r.Store, root: filepath.Clean(r.Dir), chosen: r.Node, lost: r.Lost}
	// A node of a process with several is judged together with the others.
	id, isSubdirectory := datadir.NodeOfDir(filepath.Base(s.root))
	if isSubdirectory && datadir.IsParent(s.fs, filepath.Dir(s.root)) {
		s.root = filepath.Dir(s.root)
		if s.chosen == nil {
			s.chosen = &id
		}
	}
	for _, dir := range r.From {
		if err := s.readCopy(dir); err != nil {
			return nil, err
		}
	}
	rebuilds := slices.Contains(r.Steps, Step{Action: RebuildVoter}) && len(r.From) > 0
	if err := s.lock(rebuilds); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *dataDir) readCopy(dir string) error {
	c, err := readMetadata(s.fs, dir)
	if err != nil {
		return err
	}
	if c.image == nil {
		return fmt.Errorf("%s has no readable metadata log: --from takes a broker's data directory, or a copy of it with its quorum folder", dir)
	}
	if len(s.copies) > 0 && !c.log.SameCluster(s.copies[0].log) {
		return fmt.Errorf("%s belongs to another cluster than the first --from: name the brokers of one cluster", dir)
	}
	s.copies = append(s.copies, c)
	return nil
}

// lock opens every node's directory. An unused root counts as a node's only if that is allowed.
func (s *dataDir) lock(allowUnused bool) error {
	rootIsNode, err := holdsNode(s.fs, s.root)
	if err != nil {
		return err
	}
	entries, err := s.fs.List(s.root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e vfs.Entry) bool {
		_, isSubdirectory := datadir.NodeOfDir(e.Name)
		return !isSubdirectory
	})
	s.nested = len(entries) > 0
	switch {
	case !rootIsNode && !s.nested && !allowUnused:
		return fmt.Errorf("%s is no data directory of kserve: name one with --data-dir, "+
			"or rebuild a lost voter there with --%s --from DIR", s.root, RebuildVoter)
	case rootIsNode || !s.nested:
		_, err = s.add(s.root, nil)
	default:
		err = s.lockParent()
	}
	if err != nil {
		return err
	}
	for _, e := range entries {
		id, _ := datadir.NodeOfDir(e.Name)
		dir := filepath.Join(s.root, e.Name)
		used, err := holdsNode(s.fs, dir)
		if err == nil && used {
			_, err = s.add(dir, &id)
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

func (s *dataDir) lockParent() error {
	lock, err := datadir.LockParent(s.fs, s.root)
	if err == nil {
		s.locks = append(s.locks, lock)
	}
	return s.explainLock(err)
}

func (s *dataDir) explainLock(err error) error {
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("data directory %s is %w: stop that process first", s.root, vfs.ErrLocked)
	}
	return err
}

// add locks a node's directory, and reads all of it but the logs. The id is that in its name, if there is one.
func (s *dataDir) add(path string, id *ids.Node) (*node, error) {
	dir, err := datadir.OpenStopped(s.fs, path)
	if err != nil {
		return nil, s.explainLock(err)
	}
	s.locks = append(s.locks, dir)
	n := &node{fs: s.fs, dir: dir, id: id}
	if err := n.readMetadata(); err != nil {
		return nil, err
	}
	if n.id == nil {
		n.id = s.chosen
	}
	s.nodes = append(s.nodes, n)
	return n, nil
}

func (s *dataDir) examine(ctx context.Context) error {
	if s.chosen != nil && !s.nested && *s.nodes[0].id != *s.chosen {
		return fmt.Errorf("%s is the directory of node %d, not of node %d: correct --node or --data-dir", s.root, *s.nodes[0].id, *s.chosen)
	}
	for _, n := range s.nodes {
		if err := n.examineLogs(ctx); err != nil {
			return err
		}
	}
	return nil
}

// node returns the node with the given id, or nil.
func (s *dataDir) node(id ids.Node) *node {
	i := slices.IndexFunc(s.nodes, func(n *node) bool { return n.id != nil && *n.id == id })
	if i < 0 {
		return nil
	}
	return s.nodes[i]
}

// stoppedNodes returns the nodes as the quorum compares them.
func (s *dataDir) stoppedNodes() (all []quorum.StoppedNode) {
	for _, n := range s.nodes {
		all = append(all, quorum.StoppedNode{Owner: n.owner(), Log: n.log})
	}
	return all
}

func (s *dataDir) close() (err error) {
	for _, lock := range s.locks {
		err = errors.Join(err, lock.Close())
	}
	return err
}
