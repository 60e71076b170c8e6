package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/config"
)

// credentialsFile holds the credentials for a cluster that has yet to be founded.
const credentialsFile = "first-credentials"

type firstCredentials struct{ list []firstCredential }

func (f *firstCredentials) Fields(c *wire.Codec) { wire.Structs(c, &f.list) }

type firstCredential config.Credential

func (f *firstCredential) Fields(c *wire.Codec) {
	c.String(&f.User)
	c.String(&f.Mechanism)
	wire.Int(c, &f.Iterations)
	c.Bytes(&f.Salt)
	c.Bytes(&f.StoredKey)
	c.Bytes(&f.ServerKey)
}

// presetCredentials also replaces what an unfinished [Preset] has left.
func presetCredentials(disk vfs.FS, path string, credentials []config.Credential) error {
	file := filepath.Join(path, credentialsFile)
	if len(credentials) == 0 {
		return removeIfPresent(disk, file)
	}
	var stored firstCredentials
	for _, c := range credentials {
		stored.list = append(stored.list, firstCredential(c))
	}
	return vfs.WriteAtomic(disk, file, wire.Append(nil, &stored))
}

func removeIfPresent(disk vfs.FS, file string) error {
	if err := disk.Remove(file); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// PresetCredentials returns the credentials that [Preset] has recorded in path.
func PresetCredentials(disk vfs.FS, path string) (credentials []config.Credential, _ error) {
	file := filepath.Join(path, credentialsFile)
	data, err := vfs.ReadFile(disk, file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, unusable(path, err)
	}
	var stored firstCredentials
	whole := wire.Decode(data, &stored) == nil && len(stored.list) > 0
	for _, c := range stored.list {
		whole = whole && len(c.ServerKey) > 0
		credentials = append(credentials, config.Credential(c))
	}
	if !whole {
		return nil, fmt.Errorf("%s is damaged: remove it if the cluster has run, or else empty the directory and format it again", file)
	}
	return credentials, nil
}
