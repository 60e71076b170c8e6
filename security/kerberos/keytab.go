package kerberos

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/types"
)

const (
	// maxKeytabBytes has room for some 10,000 keys.
	maxKeytabBytes = 1 << 20
	// keytabCheckInterval is how long the keys are used before a login makes the node read the file again.
	keytabCheckInterval = time.Second
)

// keytabFile follows one principal's keys in a file that may be replaced while the node runs.
type keytabFile struct {
	path   string
	owner  principal
	logger *slog.Logger

	mu      sync.Mutex
	keys    []types.EncryptionKey
	readAt  time.Time
	failing bool // The latest read has failed, and the log has said so.
}

func openKeytab(path string, owner principal, logger *slog.Logger) (*keytabFile, error) {
	keys, err := readKeys(path, owner)
	if err != nil {
		return nil, err
	}
	return &keytabFile{path: path, owner: owner, logger: logger, keys: keys, readAt: time.Now()}, nil
}

// current returns at least one key. The newest come first, and among those the preferred encryption types.
func (f *keytabFile) current() []types.EncryptionKey {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.readAt) < keytabCheckInterval {
		return f.keys
	}
	keys, err := readKeys(f.path, f.owner)
	switch {
	case err == nil:
		f.keys = keys
	case !f.failing:
		f.logger.Warn("cannot read the keytab again, so its previous keys stay in use", "cause", err)
	}
	f.readAt, f.failing = time.Now(), err != nil
	return f.keys
}

func readKeys(path string, owner principal) (keys []types.EncryptionKey, _ error) {
	table, err := readKeytab(path)
	if err != nil {
		return nil, err
	}
	type versionedKey struct {
		version uint32
		rank    int
		types.EncryptionKey
	}
	var (
		usable []versionedKey
		others []string
	)
	for _, e := range table.Entries {
		rank := slices.Index(encryptionTypes(), e.Key.KeyType)
		if !owner.is(types.PrincipalName{NameString: e.Principal.Components}, e.Principal.Realm) {
			others = append(others, e.Principal.String())
		} else if rank >= 0 {
			usable = append(usable, versionedKey{e.KVNO, rank, e.Key})
		}
	}
	if len(usable) == 0 {
		slices.Sort(others)
		return nil, fmt.Errorf("the keytab %s has no AES key for %s: "+
			"add one with kadmin's ktadd, or name one of its other principals %.300s", path, owner, fmt.Sprintf("%q", slices.Compact(others)))
	}
	slices.SortFunc(usable, func(a, b versionedKey) int { return cmp.Or(cmp.Compare(b.version, a.version), a.rank-b.rank) })
	for _, key := range usable {
		keys = append(keys, key.EncryptionKey)
	}
	return keys, nil
}

func readKeytab(path string) (*keytab.Keytab, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("the keytab cannot be read: %w", err)
	}
	defer file.Close() //nolint:errcheck // only read
	data, err := io.ReadAll(io.LimitReader(file, maxKeytabBytes+1))
	if err != nil {
		return nil, fmt.Errorf("the keytab cannot be read: %w", err)
	}
	table := keytab.New()
	if len(data) > maxKeytabBytes || decode(data, table) != nil {
		return nil, fmt.Errorf("%s is not a whole keytab of at most %d bytes: write one with kadmin's ktadd", path, maxKeytabBytes)
	}
	return table, nil
}
