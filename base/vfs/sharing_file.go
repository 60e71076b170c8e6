package vfs

import "sync"

type opener func(name string) (File, error)

// sharedFile is a file of [UnixSharing], whose handle can be exchanged between two calls.
type sharedFile struct {
	fs   *sharingFS
	open opener // opens it again, as it was opened at first
	path string // cleaned; changing it takes both the path's exclusive lock and sharingFS.mu

	mu     sync.RWMutex // held for reading by each call
	handle File
}

// suspend closes the files' handles, and returns the function that opens them again at the paths that they have by
// then. Calls wait meanwhile. What was written and not synced is synced by the next Sync, through the new handle.
func suspend(files []*sharedFile) (resume func()) {
	for _, f := range files {
		f.mu.Lock()
		f.handle.Close()
	}
	return func() {
		for _, f := range files {
			handle, err := f.open(f.path)
			if err != nil {
				handle = failedFile{err}
			}
			f.handle = handle
			f.mu.Unlock()
		}
	}
}

func (f *sharedFile) ReadAt(p []byte, off int64) (int, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.handle.ReadAt(p, off)
}

func (f *sharedFile) WriteAt(p []byte, off int64) (int, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.handle.WriteAt(p, off)
}

func (f *sharedFile) Size() (int64, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.handle.Size()
}

func (f *sharedFile) Truncate(size int64) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.handle.Truncate(size)
}

func (f *sharedFile) Allocate(size int64) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.handle.Allocate(size)
}

func (f *sharedFile) Sync() error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.handle.Sync()
}

func (f *sharedFile) Close() error {
	defer f.fs.lockShared(&f.path)()
	f.mu.RLock()
	err := f.handle.Close()
	f.mu.RUnlock()
	f.fs.forget(f)
	return err
}

// failedFile answers every call but Close with an error.
type failedFile struct{ err error }

func (f failedFile) ReadAt([]byte, int64) (int, error)  { return 0, f.err }
func (f failedFile) WriteAt([]byte, int64) (int, error) { return 0, f.err }
func (f failedFile) Size() (int64, error)               { return 0, f.err }
func (f failedFile) Truncate(int64) error               { return f.err }
func (f failedFile) Allocate(int64) error               { return f.err }
func (f failedFile) Sync() error                        { return f.err }
func (failedFile) Close() error                         { return nil }

// unwritable adapts a Reader to the File interface. Every method but ReadAt and Close fails.
type unwritable struct {
	failedFile
	reader Reader
}

func (u unwritable) ReadAt(p []byte, off int64) (int, error) { return u.reader.ReadAt(p, off) }
func (u unwritable) Close() error                            { return u.reader.Close() }
