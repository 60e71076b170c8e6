package datadir

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"path/filepath"

	"github.com/kserve-broker/kserve/base/vfs"
)

// WriteMetaProperties repeats the directory's identity in Kafka's meta.properties, from which kafka-metadata-quorum
// add-controller takes the directory id. kserve never reads the file. It needs the cluster id, and is not written before
// that is known.
func (d *Dir) WriteMetaProperties() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	id := d.identity
	if id.cluster == "" {
		return nil
	}
	text := fmt.Appendf(nil, "# Written by kserve for Kafka's tools.\nversion=1\ncluster.id=%s\nnode.id=%d\ndirectory.id=%s\n",
		id.cluster, id.node, base64.RawURLEncoding.EncodeToString(id.directory[:]))
	if old, err := vfs.ReadFile(d.fs, filepath.Join(d.path, kafkaMetaFile)); err == nil && bytes.Equal(old, text) {
		return nil
	}
	return d.write(kafkaMetaFile, text)
}

// ReadIdentity returns the identity of a directory whose node may be running. It is zero if no node has used it.
func ReadIdentity(disk vfs.FS, path string) (Identity, error) {
	id, _, err := readIdentity(disk, path)
	return Identity{id.node, id.directory, id.cluster}, err
}
