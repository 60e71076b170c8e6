package hdfs

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// uploadPrefix begins the name of a file that is being written, or was when its writer failed.
	uploadPrefix = ".kserve-upload-"
	// abandonedAfter is the age at which another writer's upload counts as abandoned. HDFS shows a client no lease,
	// and does not change a file's time while it is written, so this must exceed the time that any upload takes.
	abandonedAfter = 24 * time.Hour
	// searchInterval is how often a store that writes looks for abandoned uploads.
	searchInterval = time.Hour
)

func isUpload(info fs.FileInfo) bool { return strings.HasPrefix(info.Name(), uploadPrefix) }

// leftovers removes the temporary files that failed writers have left. Removing a file also ends its lease.
type leftovers struct {
	mu         sync.Mutex
	own        []string // this store's failed uploads, which it could not remove at the time
	nextSearch time.Time
}

func (l *leftovers) add(upload string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.own = append(l.own, upload)
}

// due reports whether it is time for a search, and hands over the store's own failed uploads.
func (l *leftovers) due() (own []string, due bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.own) == 0 && time.Now().Before(l.nextSearch) {
		return nil, false
	}
	own = l.own
	l.own, l.nextSearch = nil, time.Now().Add(searchInterval)
	return own, true
}

// remove searches the directory of an upload that has just been created. That upload's time stands for the
// present, so that only the name node's clock counts. What cannot be removed now is left to a later search.
func (l *leftovers) remove(c *session, fresh string) {
	own, due := l.due()
	if !due {
		return
	}
	entries, _ := c.ReadDir(path.Dir(fresh))
	i := slices.IndexFunc(entries, func(entry fs.FileInfo) bool { return entry.Name() == path.Base(fresh) })
	if i < 0 {
		return
	}
	now := entries[i].ModTime()
	for _, entry := range entries {
		file := path.Join(path.Dir(fresh), entry.Name())
		if slices.Contains(own, file) || isUpload(entry) && now.Sub(entry.ModTime()) > abandonedAfter {
			_ = c.Remove(file)
		}
	}
}
