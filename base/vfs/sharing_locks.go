package vfs

import (
	"os"
	"slices"
	"strings"
	"sync"
)

// pathLocks keeps operations on overlapping paths apart. Those on other paths do not wait, however slow the disk is.
type pathLocks struct {
	mu       sync.Mutex
	released sync.Cond // on mu
	held     []*pathLock
}

// pathLock covers some cleaned paths and everything below them. Two locks conflict only if one is exclusive.
type pathLock struct {
	exclusive bool
	paths     []string
}

// within reports whether a clean path is dir or lies below it.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return dir == "." || ok && (rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(dir[len(dir)-1]))
}

func (l *pathLock) conflictsWith(other *pathLock) bool {
	if !l.exclusive && !other.exclusive {
		return false
	}
	for _, a := range l.paths {
		for _, b := range other.paths {
			if within(a, b) || within(b, a) {
				return true
			}
		}
	}
	return false
}

// lock waits until no lock conflicts with the one that want describes, and takes it. It calls want with mu held,
// and again after each wait.
func (p *pathLocks) lock(want func() *pathLock) (unlock func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := want()
	for slices.ContainsFunc(p.held, l.conflictsWith) {
		p.released.Wait()
		l = want()
	}
	p.held = append(p.held, l)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.held = slices.DeleteFunc(p.held, func(other *pathLock) bool { return other == l })
		p.released.Broadcast()
	}
}

// lockShared takes a shared lock on a path. It reads the path with mu held, so a rename may change the path while it
// waits.
func (p *pathLocks) lockShared(path *string) (unlock func()) {
	return p.lock(func() *pathLock { return &pathLock{paths: []string{*path}} })
}

func (p *pathLocks) lockExclusive(paths ...string) (unlock func()) {
	return p.lock(func() *pathLock { return &pathLock{exclusive: true, paths: paths} })
}
